#include <errno.h>

#include "pseudo.h"

// syz_pidfd_open(pid, flags) is pidfd_open for any process but the supervisor.
long syz_pidfd_open(const uint64_t *args)
{
	return (pid_t)args[0] == 1 ? -EINVAL : RAW(SYS_pidfd_open, args[0], args[1]);
}
