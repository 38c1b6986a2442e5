// Makes one call, with its fault injection and repeats.
#include <errno.h>
#include <sys/syscall.h>

#include "executor.h"

static bool is_executor_fd(uint32_t fd)
{
	return fd >= PROGRAM_FDS && fd <= FIRST_TRACE_FD + MAX_THREADS;
}

static bool opens(long number)
{
	return number == SYS_open || number == SYS_openat || number == SYS_openat2 || number == SYS_creat || pseudo_call_opens(number);
}

static long system_call(const struct call *call)
{
#ifdef COMPAT
	return compat_syscall(call->compat_number, call->args);
#else
	return raw_syscall(call->number, call->args);
#endif
}

static long enter_kernel(unsigned thread, struct call *call)
{
	if (call->number >= FIRST_PSEUDO_CALL)
		return run_pseudo_call(thread, call);
	long returned;
	switch (call->number) {
	case SYS_clone: case SYS_clone3: case SYS_fork: case SYS_vfork:
		returned = raw_clone(call->number, call->args);
		break;
	// These would turn KCOV off, or lead into the mounts that every later program starts from.
	case SYS_ioctl: case SYS_close: case SYS_setns:
		returned = is_executor_fd(call->args[0]) ? -EBADF : system_call(call);
		break;
	case SYS_close_range:
		if ((uint32_t)call->args[1] >= PROGRAM_FDS)
			call->args[1] = PROGRAM_FDS - 1;
		__attribute__((fallthrough));
	default:
		returned = system_call(call);
	}
	if ((unsigned long)returned <= -4096UL)
		note_dirty_state(call->number, call->args, returned);
	return returned;
}

long make_call(unsigned thread, struct call *call, struct call_result *result)
{
	long fault_fd = call->fail_nth ? arm_fault(call->fail_nth) : -1;
	trace_begin_call(thread, result);
	result->flags |= CALL_STARTED;
	set_activity(ACTIVITY_CALL);
	long returned = enter_kernel(thread, call);
	trace_end_call(result);
	// A signal ends the repeats too, or a blocked call would have to be interrupted once for each.
	for (uint64_t i = 0; i < call->rerun && returned != -EINTR; i++)
		if (enter_kernel(thread, call) == -EINTR)
			break;
	set_activity(ACTIVITY_EXECUTOR);
	if (fault_fd >= 0 && disarm_fault(fault_fd))
		result->flags |= CALL_FAULTED;
	return returned >= 0 && opens(call->number) ? vet_open(returned) : returned;
}
