// The pseudo-syscalls, with the arguments that syzkaller's descriptions give them. Each returns a
// negated errno, and may fault on a bad pointer. C reproducers take them by name, so they use
// nothing of the executor's state.
#pragma once

#include <fcntl.h>

#include "../executor.h"

#define POINTER(value) ((void *)(uintptr_t)(value))

#define OPEN(path, flags) RAW(SYS_openat, AT_FDCWD, (uintptr_t)(path), flags)

#define IOCTL(fd, command, argument) RAW(SYS_ioctl, fd, command, (uintptr_t)(argument))

unsigned proc_id(void);

// io_uring.c
struct io_uring_params;
struct io_uring_cqe;
_Atomic uint32_t *ring_word(uint64_t rings, uint32_t offset);
const struct io_uring_cqe *completion_at(const struct io_uring_params *params, uint64_t rings, uint32_t index);

// loop.c
long attach_image(const uint8_t *image, uint64_t size, uint32_t flags, char path[32]);

// mount_image.c
long mount_image(const uint64_t *args);
long open_mount(const uint64_t *args);

// usb.c
struct usb_ctrlrequest;
long usb_next_request(long fd, struct usb_ctrlrequest *request);
long usb_answer(long fd, const struct usb_ctrlrequest *request, const void *data, uint32_t size);
long usb_transfer(long fd, unsigned long command, int endpoint, void *data, uint32_t size);
const uint8_t *usb_remember(const uint8_t *descriptors, uint64_t *size);
void usb_select(long fd, int interface, int setting);
int usb_endpoint(uint8_t address);
long usb_settle(long result);
