// /dev/char and /dev/block, which name each device by its numbers, as udev would have them.
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "executor.h"

void link_devices(void)
{
	mkdir("/dev/char", 0755);
	mkdir("/dev/block", 0755);
	FTS *tree = fts_open((char *[]){"/dev", NULL}, FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV, NULL);
	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		const struct stat *file = entry->fts_statp;
		if (entry->fts_info != FTS_DEFAULT || !(S_ISCHR(file->st_mode) || S_ISBLK(file->st_mode)))
			continue;
		char name[64];
		sprintf(name, "/dev/%s/%u:%u", S_ISCHR(file->st_mode) ? "char" : "block", major(file->st_rdev), minor(file->st_rdev));
		RAW(SYS_symlinkat, (uintptr_t)entry->fts_path, -1, (uintptr_t)name);
	}
	if (tree)
		fts_close(tree);
}
