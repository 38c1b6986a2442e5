// Says when a proc's network must be renewed, which costs as much as hundreds of programs. Most
// calls that could change it fail or only read, and the kernel announces nearly all that do.
#include <errno.h>
#include <linux/netlink.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "executor.h"

enum {
	// Bounds the changes that go unannounced, such as a device's multicast list.
	MAX_SUSPECTS = 500,
	// Tolerant requests keep a changed network for this many times what renewing it takes.
	TOLERANCE = 30,
};

void network_watch(void)
{
	struct sockaddr_nl every_group = {.nl_family = AF_NETLINK, .nl_groups = ~0U};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK, NETLINK_ROUTE);
	if (!bind(fd, (struct sockaddr *)&every_group, sizeof(every_group)))
		dup2(fd, NETWORK_EVENTS_FD);
	close(fd);
	proc->network_calls = proc->network_suspects = proc->network_changed_us = 0;
}

static long take_event(void)
{
	return RAW(SYS_recvfrom, NETWORK_EVENTS_FD, 0, 0, MSG_TRUNC);
}

// network_changed is for the changes that the kernel does not announce.
void network_changed(void)
{
	proc->network_changed_us = proc->network_changed_us ?: now_us();
}

// network_is_fit says whether a request can begin.
bool network_is_fit(uint32_t request_flags)
{
	if (request_flags & REQUEST_TOLERANT)
		return true;
	// A fresh run is what a program is stored on, so it is spared even the changes that go unannounced.
	if (proc->devices & ~current_slot()->devices || (request_flags & REQUEST_FRESH && proc->network_suspects))
		return false;
	// A new network goes on announcing its addresses for a while.
	while (!proc->network_changed_us && take_event() >= 0)
		;
	return !proc->network_changed_us;
}

// network_settle follows a request, and marks the network as dirty if its time has come.
void network_settle(uint32_t request_flags)
{
	if (atomic_exchange(&proc->attached_count, 0))
		network_changed();
	if (atomic_exchange(&proc->network_calls, 0) && !proc->network_changed_us &&
	    (take_event() != -EAGAIN || ++proc->network_suspects > MAX_SUSPECTS))
		proc->network_changed_us = now_us();
	if (proc->network_changed_us &&
	    (!(request_flags & REQUEST_TOLERANT) || now_us() - proc->network_changed_us > TOLERANCE * proc->network_renewal_us))
		proc->dirty |= DIRTY_NETWORK;
}
