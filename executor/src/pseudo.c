// Finds and runs pseudo-syscalls. The host reads their names from the table, and numbers them in its order.
#include <errno.h>

#include "pseudo/pseudo.h"

static const struct {
	long (*run)(const uint64_t *args);
	// What it may leave behind, even if it fails.
	uint32_t residue;
} pseudo_calls[] = {
    {syz_80211_inject_frame, 0},
    {syz_80211_join_ibss, 0},
    {syz_clone, 0},
    {syz_clone3, 0},
    {syz_create_resource, 0},
    {syz_emit_ethernet, 0},
    {syz_emit_vhci, 0},
    {syz_extract_tcp_res, 0},
    {syz_fuse_handle_req, 0},
    {syz_genetlink_get_family_id, 0},
    {syz_init_net_socket, 0},
    {syz_io_uring_complete, 0},
    {syz_io_uring_modify_offsets, 0},
    {syz_io_uring_setup, RESIDUE_PROCESS},
    {syz_io_uring_submit, 0},
    {syz_kvm_setup_cpu, RESIDUE_MEMORY},
    {syz_memcpy_off, 0},
    {syz_mount_image, RESIDUE_MOUNTS},
    {syz_open_dev, 0},
    {syz_open_procfs, 0},
    {syz_open_pts, 0},
    {syz_pidfd_open, 0},
    {syz_read_part_table, RESIDUE_TASK | RESIDUE_FILES},
    {syz_ublk_add_dev, RESIDUE_PROCESS},
    {syz_ublk_process_io, 0},
    {syz_ublk_setup_io_uring, RESIDUE_PROCESS},
    {syz_ublk_setup_queues, RESIDUE_PROCESS},
    {syz_usb_connect, 0},
    {syz_usb_control_io, 0},
    {syz_usb_disconnect, 0},
    {syz_usb_ep_read, 0},
    {syz_usb_ep_write, 0},
    {syz_usb_serve, 0},
    {syz_usbip_server_init, 0},
    {syz_vhci_connect, 0},
};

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
	proc->residue |= pseudo_calls[index].residue;
	// A frame can announce a router.
	proc->network_calls += invocation.run == syz_emit_ethernet;
	if (invocation.run == syz_80211_inject_frame || invocation.run == syz_80211_join_ibss)
		network_changed();
	guarded(thread, invoke, &invocation);
	if (invocation.run == syz_ublk_add_dev && invocation.returned >= 0)
		note_made(MADE_BY_UBLK, invocation.returned);
	// It makes a descriptor for each queue.
	if (invocation.run == syz_ublk_setup_queues)
		proc->highest_fd = PROGRAM_FDS;
	// One that fails midway may leave a descriptor open.
	bool has_child = (invocation.run == syz_clone || invocation.run == syz_clone3) && invocation.returned > 0;
	note_residue(has_child ? SYS_clone : SYS_dup, call->args, invocation.returned);
	return invocation.returned;
}

unsigned proc_id(void)
{
	return proc->id;
}
