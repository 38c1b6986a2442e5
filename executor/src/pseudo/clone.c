// A child that shared the address space could wreck the executor, so these two never ask for that.
#include <errno.h>
#include <sched.h>
#include <string.h>

#include "pseudo.h"

// syz_clone(flags, stack, stack size, parent's tid, child's tid, tls)
long syz_clone(const uint64_t *args)
{
	return raw_clone(SYS_clone, (const uint64_t[6]){args[0] & ~CLONE_VM, (args[1] + args[2]) & ~15UL, args[3], CLONE_ORDER(args[4], args[5])});
}

// syz_clone3(arguments, size)
long syz_clone3(const uint64_t *args)
{
	uint64_t copy[32];
	if (args[1] < sizeof(*copy) || args[1] > sizeof(copy))
		return -EINVAL;
	memcpy(copy, POINTER(args[0]), args[1]);
	copy[0] &= ~CLONE_VM;
	return raw_clone(SYS_clone3, (const uint64_t[6]){(uintptr_t)copy, args[1]});
}
