#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "pseudo.h"

// syz_open_procfs(task, name) opens a file of this process (0), this thread (-1) or one of its
// others, for writing too if it can.
long syz_open_procfs(const uint64_t *args)
{
	char path[160];
	int task = args[0];
	sprintf(path, task == 0 ? "/proc/self/" : task == -1 ? "/proc/thread-self/" : "/proc/self/task/%d/", task);
	strncat(path, POINTER(args[1]), 120);
	long fd = OPEN(path, O_RDWR);
	return fd >= 0 ? fd : OPEN(path, O_RDONLY);
}
