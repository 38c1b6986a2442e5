#include <fcntl.h>
#include <linux/loop.h>
#include <stdio.h>
#include <unistd.h>

#include "pseudo.h"

// syz_read_part_table(size, image) has the kernel read the image's partitions, and links the first
// seven to ./file0 and on.
long syz_read_part_table(const uint64_t *args)
{
	char device[32], partition[48], name[32];
	long loop = attach_image(POINTER(args[1]), args[0], LO_FLAGS_PARTSCAN, device);
	if (loop < 0)
		return loop;
	// The partitions last while the device is open, at a number that the program's calls will not get.
	RAW(SYS_fcntl, loop, F_DUPFD, PROGRAM_FDS * 3 / 4);
	RAW(SYS_close, loop);
	for (int number = 1, found = 0; number <= 7; number++) {
		sprintf(partition, "%sp%d", device, number);
		sprintf(name, "./file%d", found);
		if (!RAW(SYS_faccessat, AT_FDCWD, (uintptr_t)partition, F_OK)) {
			RAW(SYS_symlinkat, (uintptr_t)partition, AT_FDCWD, (uintptr_t)name);
			found++;
		}
	}
	return 0;
}
