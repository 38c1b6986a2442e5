// The pseudo-syscalls, with the arguments that syzkaller's descriptions give them. Each returns a
// negated errno, and may fault on a bad pointer. C reproducers take them by name, so they use
// nothing of the executor's state.
#pragma once

#include <fcntl.h>

#include "../executor.h"

#define POINTER(value) ((void *)(uintptr_t)(value))

#define OPEN(path, flags) RAW(SYS_openat, AT_FDCWD, (uintptr_t)(path), flags)

#define IOCTL(fd, command, argument) RAW(SYS_ioctl, fd, command, (uintptr_t)(argument))

typedef long pseudo_call(const uint64_t *args);

pseudo_call syz_80211_inject_frame, syz_80211_join_ibss, syz_clone, syz_clone3, syz_create_resource, syz_emit_ethernet,
    syz_emit_vhci, syz_extract_tcp_res, syz_fuse_handle_req, syz_genetlink_get_family_id, syz_init_net_socket,
    syz_io_uring_complete, syz_io_uring_modify_offsets, syz_io_uring_setup, syz_io_uring_submit, syz_kvm_setup_cpu,
    syz_memcpy_off, syz_mount_image, syz_open_dev, syz_open_procfs, syz_open_pts, syz_pidfd_open, syz_read_part_table,
    syz_ublk_add_dev, syz_ublk_process_io, syz_ublk_setup_io_uring, syz_ublk_setup_queues, syz_usb_connect,
    syz_usb_control_io, syz_usb_disconnect, syz_usb_ep_read, syz_usb_ep_write, syz_usb_serve, syz_usbip_server_init,
    syz_vhci_connect;

unsigned proc_id(void);

// loop.c
long attach_image(const uint8_t *image, uint64_t size, uint32_t flags, char path[32]);

// usb.c
struct usb_ctrlrequest;
long usb_next_request(long fd, struct usb_ctrlrequest *request);
long usb_answer(long fd, const struct usb_ctrlrequest *request, const void *data, uint32_t size);
long usb_transfer(long fd, unsigned long command, int endpoint, void *data, uint32_t size);
const uint8_t *usb_remember(const uint8_t *descriptors, uint64_t *size);
void usb_select(long fd, int interface, int setting);
int usb_endpoint(uint8_t address);
long usb_settle(long result);
