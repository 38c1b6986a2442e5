#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "pseudo.h"

// syz_open_pts(master, flags) opens the other end of a pseudo-terminal.
long syz_open_pts(const uint64_t *args)
{
	unsigned number;
	long error = IOCTL(args[0], TIOCGPTN, &number);
	if (error)
		return error;
	char path[32];
	sprintf(path, "/dev/pts/%u", number);
	return OPEN(path, args[1]);
}
