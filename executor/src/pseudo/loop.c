// Puts an image on a loop device. The host has inflated it, which spares the guest much work, and
// left out the zeros: its size comes first, then pieces that each have an offset and a length.
#include <errno.h>
#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "pseudo.h"

// Descriptions name the lower devices themselves.
enum { FIRST_IMAGE_LOOP = 64, LOOPS_PER_PROC = 4 };

static long image_file(const uint8_t *image, uint64_t size)
{
	uint32_t whole, piece[2];
	if (size < sizeof(whole))
		return -EINVAL;
	memcpy(&whole, image, sizeof(whole));
	// Some file systems' least image is over the limit for a program's files.
	struct rlimit before;
	RAW(SYS_prlimit64, 0, RLIMIT_FSIZE, 0, (uintptr_t)&before);
	RAW(SYS_prlimit64, 0, RLIMIT_FSIZE, (uintptr_t)&(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
	long fd = RAW(SYS_memfd_create, (uintptr_t) "image");
	RAW(SYS_ftruncate, fd, whole);
	for (uint64_t at = sizeof(whole); at + sizeof(piece) <= size; at += sizeof(piece) + piece[1]) {
		memcpy(piece, image + at, sizeof(piece));
		RAW(SYS_pwrite64, fd, (uintptr_t)image + at + sizeof(piece), piece[1], piece[0]);
	}
	RAW(SYS_prlimit64, 0, RLIMIT_FSIZE, (uintptr_t)&before);
	return fd;
}

static long open_loop(unsigned number, char path[32])
{
	sprintf(path, "/dev/loop%u", number);
	long fd = OPEN(path, O_RDWR);
	if (fd != -ENOENT)
		return fd;
	long control = OPEN("/dev/loop-control", O_RDWR);
	IOCTL(control, LOOP_CTL_ADD, number);
	RAW(SYS_close, control);
	return OPEN(path, O_RDWR);
}

// attach_image returns the open device, which lets go of the image when its last user does.
long attach_image(const uint8_t *image, uint64_t size, uint32_t flags, char path[32])
{
	long file = image_file(image, size), result = file < 0 ? file : -EBUSY;
	struct loop_config config = {.fd = file, .info.lo_flags = LO_FLAGS_AUTOCLEAR | flags};
	for (int i = 0; i < LOOPS_PER_PROC && result == -EBUSY; i++) {
		long loop = open_loop(FIRST_IMAGE_LOOP + proc_id() * LOOPS_PER_PROC + i, path);
		if ((result = loop < 0 ? loop : IOCTL(loop, LOOP_CONFIGURE, &config) ?: loop) < 0)
			RAW(SYS_close, loop);
	}
	RAW(SYS_close, file);
	return result;
}
