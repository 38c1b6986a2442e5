// Unmounts a program's images, which spares it a new mount namespace and a new fork server.
#include <string.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "pseudo/pseudo.h"

enum { MAX_IMAGE_MOUNTS = 4 };

static _Atomic unsigned mount_count;
static char mount_points[MAX_IMAGE_MOUNTS][16];

// mount_noted is syz_mount_image for the executor.
long mount_noted(const uint64_t *args)
{
	long error = mount_image(args);
	if (error)
		return error;
	// Such a call may have changed another mount, or made one that brings state of its own.
	if (!args[5] || args[2] & (MS_BIND | MS_REMOUNT | MS_MOVE | MS_SHARED | MS_PRIVATE | MS_SLAVE | MS_UNBINDABLE))
		proc->dirty |= DIRTY_MOUNTS;
	unsigned index = mount_count++;
	if (index < MAX_IMAGE_MOUNTS) {
		mount_points[index][0] = 0;
		strncat(mount_points[index], POINTER(args[1]), sizeof(*mount_points) - 1);
	}
	return open_mount(args);
}

static bool is_in_working_directory(const char *path)
{
	return !strncmp(path, "./", 2) && path[2] != '.' && !strchr(path + 2, '/');
}

// Unless the program has used another way to mount, nothing else is mounted in its directory. So as many
// unmounts there leave the namespace as it was.
void unmount_images(void)
{
	unsigned count = atomic_exchange(&mount_count, 0);
	if ((proc->dirty & ~(DIRTY_TASK - 1)) != DIRTY_IMAGES || count > MAX_IMAGE_MOUNTS || RAW(SYS_chdir, (uintptr_t) "/work/dir"))
		return;
	// Writing a file system back can take as long as the program has.
	proc->began_us = run_time_us();
	while (count--) {
		const char *path = mount_points[count];
		if (!is_in_working_directory(path) || RAW(SYS_umount2, (uintptr_t)path, MNT_DETACH | UMOUNT_NOFOLLOW))
			return;
	}
	proc->dirty &= ~DIRTY_IMAGES;
}
