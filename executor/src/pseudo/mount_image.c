#include <fcntl.h>
#include <string.h>
#include <sys/mount.h>

#include "pseudo.h"

// An image or its options can ask for a panic or a BUG at the first error, which would be no bug. The last option wins.
static void tame_options(const char *type, char *options)
{
	// Descriptions end each option with a comma, and ReiserFS refuses an empty one.
	if (options[0] && options[strlen(options) - 1] == ',')
		options[strlen(options) - 1] = 0;
	if (!strcmp(type, "ocfs2") && !strstr(options, "heartbeat="))
		strcat(options, ",heartbeat=none");
	if (!strncmp(type, "ext", 3) && (strstr(options, "errors=panic") || !strstr(options, "errors=remount-ro")))
		strcat(options, ",errors=continue");
	else if (!strcmp(type, "gfs2"))
		strcat(options, ",errors=withdraw,nodebug");
	else if (strstr(options, "errors=panic"))
		strcat(options, ",errors=remount-ro");
	// Procs mount copies of one image.
	if (!strcmp(type, "xfs"))
		strcat(options, ",nouuid");
}

long mount_image(const uint64_t *args)
{
	char options[320] = "", device[32];
	strncpy(options, POINTER(args[3]), 256);
	tame_options(POINTER(args[0]), options);
	uint64_t flags = args[2] | (strcmp(POINTER(args[0]), "iso9660") ? 0 : MS_RDONLY);
	long loop = -1;
	if (args[5]) {
		long writable = attach_image(POINTER(args[6]), args[5], 0, device);
		if (writable < 0)
			return writable;
		// A kernel can refuse to mount a device that is open for writing.
		loop = OPEN(device, O_RDONLY);
		RAW(SYS_close, writable);
	}
	RAW(SYS_mkdirat, AT_FDCWD, args[1], 0777);
	long error = RAW(SYS_mount, args[5] ? (uintptr_t)device : 0, args[1], args[0], flags, (uintptr_t)options);
	RAW(SYS_close, loop);
	return error;
}

long open_mount(const uint64_t *args)
{
	long top = OPEN(args[1], O_RDONLY | O_DIRECTORY);
	if (top >= 0 && (uint8_t)args[4])
		RAW(SYS_fchdir, top);
	return top;
}

// syz_mount_image(type, directory, flags, options, enter, size, image) makes the directory, mounts
// the image or, with a size of 0, nothing, and returns the open root.
long syz_mount_image(const uint64_t *args)
{
	return mount_image(args) ?: open_mount(args);
}
