// The virtual network devices. Each costs as much as dozens of programs, so it is made only for a
// program that names it. They are listed in tables.go.
#include <linux/if_link.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "executor.h"

static const struct link_plan link_plans[] = {LINK_PLANS};

void add_device(const char *name)
{
	const struct link_plan *plan = link_plans;
	while (strcmp(plan->name, name))
		plan++;
	if (plan->other)
		add_device(plan->other);
	if (!if_nametoindex(name) && plan->kind)
		create_link(plan);
	else if (!if_nametoindex(name))
		add_radio(name);
	if (plan->peer)
		raise_link(plan->peer, 0, NULL);
	raise_link(name, 0, NULL);
	char address[32];
	sprintf(address, "172.20.20.%d", 10 + (int)(plan - link_plans));
	add_address(name, address, 32);
}

// add_devices takes a bit for each line of the table.
void add_devices(uint32_t wanted)
{
	if (!(wanted & ~proc->devices))
		return;
	uint64_t began_us = now_us();
	for (size_t i = 0; i < sizeof(link_plans) / sizeof(*link_plans); i++)
		if ((wanted & ~proc->devices) >> i & 1)
			add_device(link_plans[i].name);
	// What they have announced is no program's doing.
	if (!proc->network_changed_us)
		network_watch();
	proc->devices |= wanted;
	// The next network will need only some of them.
	proc->network_renewal_us += (now_us() - began_us) / 2;
}
