#include <fcntl.h>
#include <sched.h>

#include "pseudo.h"

// syz_init_net_socket(family, type, protocol) makes a socket in the first network namespace, the
// only one that some families work in. Only the sandbox none may go there.
long syz_init_net_socket(const uint64_t *args)
{
	long home = OPEN("/proc/thread-self/ns/net", O_RDONLY);
	long fd = home < 0 ? home : RAW(SYS_setns, FIRST_NETWORK_FD, CLONE_NEWNET);
	if (fd == 0) {
		fd = RAW(SYS_socket, args[0], args[1], args[2]);
		// Later programs must not find themselves there.
		if (RAW(SYS_setns, home, CLONE_NEWNET))
			RAW(SYS_exit_group, 1);
	}
	RAW(SYS_close, home);
	return fd;
}
