#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "pseudo.h"

// syz_open_dev(path, id, flags) fills each # of the path with a digit of the id, lowest first.
// syz_open_dev(0xb or 0xc, major, minor) opens a block or a character device by its numbers.
long syz_open_dev(const uint64_t *args)
{
	char path[1024] = "";
	if (args[0] == 0xb || args[0] == 0xc) {
		sprintf(path, "/dev/%s/%u:%u", args[0] == 0xb ? "block" : "char", (uint8_t)args[1], (uint8_t)args[2]);
		return OPEN(path, O_RDWR);
	}
	strncpy(path, POINTER(args[0]), sizeof(path) - 1);
	uint64_t id = args[1];
	for (char *mark = strchr(path, '#'); mark; mark = strchr(mark, '#'), id /= 10)
		*mark = '0' + id % 10;
	return OPEN(path, args[2] & ~O_CREAT);
}
