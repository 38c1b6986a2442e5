// Finds and runs pseudo-syscalls. They are listed in pseudo_calls.go.
#include <errno.h>

#include "pseudo/pseudo.h"

static const struct {
	long (*run)(const uint64_t *args);
	// What it may leave behind, even if it fails.
	uint32_t dirty;
} pseudo_calls[] = {PSEUDO_CALLS};

struct invocation {
	long (*run)(const uint64_t *args);
	const uint64_t *args;
	long returned;
};

static void invoke(void *context)
{
	struct invocation *invocation = context;
	invocation->returned = invocation->run(invocation->args);
}

// pseudo_call_opens says whether a call opens a path of the program's choice.
bool pseudo_call_opens(long number)
{
	size_t index = number - FIRST_PSEUDO_CALL;
	return index < sizeof(pseudo_calls) / sizeof(*pseudo_calls) &&
	       (pseudo_calls[index].run == syz_open_dev || pseudo_calls[index].run == syz_open_procfs);
}

long run_pseudo_call(unsigned thread, const struct call *call)
{
	size_t index = call->number - FIRST_PSEUDO_CALL;
	if (index >= sizeof(pseudo_calls) / sizeof(*pseudo_calls))
		return -ENOSYS;
	struct invocation invocation = {pseudo_calls[index].run, call->args, -EFAULT};
	proc->dirty |= pseudo_calls[index].dirty;
	if (invocation.run == syz_mount_image)
		invocation.run = mount_noted;
	// A frame can announce a router.
	proc->network_calls += invocation.run == syz_emit_ethernet;
	if (invocation.run == syz_80211_inject_frame || invocation.run == syz_80211_join_ibss)
		network_changed();
	guarded(thread, invoke, &invocation);
	if (invocation.run == syz_ublk_add_dev && invocation.returned >= 0)
		note_made(MADE_BY_UBLK, invocation.returned);
	if (invocation.run == syz_io_uring_submit && !invocation.returned)
		note_submission(thread, call);
	// These make descriptors that they do not return.
	if (invocation.run == syz_ublk_setup_queues || invocation.run == syz_read_part_table)
		proc->highest_fd = PROGRAM_FDS;
	// One that fails midway may leave a descriptor open.
	bool has_child = (invocation.run == syz_clone || invocation.run == syz_clone3) && invocation.returned > 0;
	note_dirty_state(has_child ? SYS_clone : SYS_dup, call->args, invocation.returned);
	return invocation.returned;
}

unsigned proc_id(void)
{
	return proc->id;
}
