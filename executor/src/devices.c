// The virtual network devices. Each costs as much as dozens of programs, so it is made only for a
// program that names it. The host reads the names from this table.
#include <linux/if_link.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

#include "executor.h"

// Those of no kind are radios.
static const struct link_plan link_plans[] = {
    {.name = "veth0", .kind = "veth", .peer = "veth1"},
    {.name = "veth1", .kind = "veth", .peer = "veth0"},
    {.name = "bridge0", .kind = "bridge"},
    {.name = "bridge_slave_0", .kind = "veth", .peer = "veth0_to_bridge", .tie = IFLA_MASTER, .other = "bridge0"},
    {.name = "bridge_slave_1", .kind = "veth", .peer = "veth1_to_bridge", .tie = IFLA_MASTER, .other = "bridge0"},
    {.name = "bond0", .kind = "bond"},
    {.name = "bond_slave_0", .kind = "veth", .peer = "veth0_to_bond", .tie = IFLA_MASTER, .other = "bond0"},
    {.name = "bond_slave_1", .kind = "veth", .peer = "veth1_to_bond", .tie = IFLA_MASTER, .other = "bond0"},
    {.name = "vlan0", .kind = "vlan", .tie = IFLA_LINK, .other = "veth0", .id_attribute = IFLA_VLAN_ID, .id_size = 2},
    {.name = "macvlan0", .kind = "macvlan", .tie = IFLA_LINK, .other = "veth0"},
    {.name = "ipvlan0", .kind = "ipvlan", .tie = IFLA_LINK, .other = "veth1"},
    {.name = "vxlan0", .kind = "vxlan", .id_attribute = IFLA_VXLAN_ID, .id_size = 4},
    {.name = "gre0", .kind = "gre"},
    {.name = "gretap0", .kind = "gretap"},
    {.name = "erspan0", .kind = "erspan"},
    {.name = "tunl0", .kind = "ipip"},
    {.name = "sit0", .kind = "sit"},
    {.name = "ip6tnl0", .kind = "ip6tnl"},
    {.name = "ip6gre0", .kind = "ip6gre"},
    {.name = "ip_vti0", .kind = "vti"},
    {.name = "team0", .kind = "team"},
    {.name = "wg0", .kind = "wireguard"},
    {.name = "vcan0", .kind = "vcan"},
    {.name = "batadv0", .kind = "batadv"},
    {.name = "nlmon0", .kind = "nlmon"},
    {.name = "wlan0"},
    {.name = "wlan1", .other = "wlan0"},
};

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
