package executor

import "slices"

// PseudoCall is a function of src/pseudo that programs can call.
type PseudoCall struct {
	Name string
	// Dirty is what it may leave behind, even if it fails, as C's flags of enum dirty_state.
	Dirty string
}

// PseudoCalls lists them. The executor knows each by its index.
var PseudoCalls = []PseudoCall{
	{Name: "syz_80211_inject_frame"},
	{Name: "syz_80211_join_ibss"},
	{Name: "syz_clone"},
	{Name: "syz_clone3"},
	{Name: "syz_create_resource"},
	{Name: "syz_emit_ethernet"},
	{Name: "syz_emit_vhci"},
	{Name: "syz_extract_tcp_res"},
	{Name: "syz_fuse_handle_req"},
	{Name: "syz_genetlink_get_family_id"},
	{Name: "syz_init_net_socket"},
	{Name: "syz_io_uring_complete"},
	{Name: "syz_io_uring_modify_offsets"},
	{Name: "syz_io_uring_setup", Dirty: "DIRTY_PROCESS"},
	{Name: "syz_io_uring_submit"},
	{Name: "syz_kvm_setup_cpu", Dirty: "DIRTY_MEMORY"},
	{Name: "syz_memcpy_off"},
	{Name: "syz_mount_image", Dirty: "DIRTY_IMAGES | DIRTY_FILES"},
	{Name: "syz_open_dev"},
	{Name: "syz_open_procfs"},
	{Name: "syz_open_pts"},
	{Name: "syz_pidfd_open"},
	{Name: "syz_read_part_table", Dirty: "DIRTY_FILES"},
	{Name: "syz_ublk_add_dev", Dirty: "DIRTY_PROCESS"},
	{Name: "syz_ublk_process_io"},
	{Name: "syz_ublk_setup_io_uring", Dirty: "DIRTY_PROCESS"},
	{Name: "syz_ublk_setup_queues", Dirty: "DIRTY_PROCESS"},
	{Name: "syz_usb_connect"},
	{Name: "syz_usb_control_io"},
	{Name: "syz_usb_disconnect"},
	{Name: "syz_usb_ep_read"},
	{Name: "syz_usb_ep_write"},
	{Name: "syz_usb_serve"},
	{Name: "syz_usbip_server_init"},
	{Name: "syz_vhci_connect"},
}

// PseudoCallIndex returns -1 if the executor, and so a C reproducer, cannot make a pseudo-syscall.
func PseudoCallIndex(name string) int {
	return slices.IndexFunc(PseudoCalls, func(call PseudoCall) bool { return call.Name == name })
}

// HasPseudoCall reports whether it can.
func HasPseudoCall(name string) bool { return PseudoCallIndex(name) >= 0 }
