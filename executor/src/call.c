// Makes one call, with its fault injection and repeats.
#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "executor.h"

static long enter_kernel(struct call *call)
{
	long returned;
	switch (call->number) {
	case SYS_clone: case SYS_clone3: case SYS_fork: case SYS_vfork:
		returned = raw_clone(call->number, call->args);
		break;
	case SYS_close_range:
		if ((uint32_t)call->args[1] >= PROGRAM_FDS)
			call->args[1] = PROGRAM_FDS - 1;
		__attribute__((fallthrough));
	default:
		returned = raw_syscall(call->number, call->args);
	}
	if ((unsigned long)returned <= -4096UL)
		note_residue(call->number, call->args, returned);
	return returned;
}

// arm_fault makes this thread's nth allocation fail. See Documentation/fault-injection.
static long arm_fault(uint64_t nth)
{
	long low = RAW(SYS_openat, AT_FDCWD, (uintptr_t) "/proc/thread-self/fail-nth", O_RDWR);
	// The call must get the descriptors that it would get without a fault.
	long fd = RAW(SYS_fcntl, low, F_DUPFD, PROGRAM_FDS - MAX_THREADS);
	RAW(SYS_close, low);
	char digits[20], *first = digits + sizeof(digits);
	for (; nth; nth /= 10)
		*--first = '0' + nth % 10;
	RAW(SYS_write, fd, (uintptr_t)first, digits + sizeof(digits) - first);
	return fd;
}

// disarm_fault returns whether the fault struck, which the count shows by having reached 0.
static bool disarm_fault(long fd)
{
	char left[16];
	bool struck = RAW(SYS_pread64, fd, (uintptr_t)left, sizeof(left)) == 2 && left[0] == '0';
	// The write itself may be the operation that fails, and that disarms the thread too.
	RAW(SYS_write, fd, (uintptr_t) "0", 1);
	RAW(SYS_close, fd);
	return struck;
}

long make_call(unsigned thread, struct call *call, struct call_result *result)
{
	long fault_fd = call->fail_nth ? arm_fault(call->fail_nth) : -1;
	trace_begin_call(thread, result);
	result->flags |= CALL_STARTED;
	set_activity(ACTIVITY_CALL);
	long returned = enter_kernel(call);
	trace_end_call(result);
	// A signal ends the repeats too, or a blocked call would have to be interrupted once for each.
	for (uint64_t i = 0; i < call->rerun && returned != -EINTR; i++)
		if (enter_kernel(call) == -EINTR)
			break;
	set_activity(ACTIVITY_EXECUTOR);
	if (fault_fd >= 0 && disarm_fault(fault_fd))
		result->flags |= CALL_FAULTED;
	return returned;
}
