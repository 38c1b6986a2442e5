// Watches the files of /proc and /sys that programs open for writing. What those hold is put back
// after the program, and those that lockdown.c has locked stay so, whatever the program has mounted.
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "executor.h"

enum { PATH_BYTES = 128, VALUE_BYTES = 256 };

// All procs share the table, so that one does not take another's change for the first value.
static struct {
	_Atomic uint32_t count;
	struct setting {
		char path[PATH_BYTES], value[VALUE_BYTES];
	} known[MAX_SETTINGS];
} *table;

static dev_t procfs, sysfs;

void settings_share(void)
{
	table = map_shared(sizeof(*table));
}

static dev_t device_of(const char *path)
{
	struct stat status = {0};
	stat(path, &status);
	return status.st_dev;
}

// settings_watch follows the mounting of a proc's own /proc.
void settings_watch(void)
{
	procfs = device_of("/proc");
	sysfs = device_of("/sys");
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

// A file that lists choices has the current one in brackets.
static bool read_value(const char *path, char value[VALUE_BYTES])
{
	if (!read_file(path, value, VALUE_BYTES) || strlen(value) == VALUE_BYTES - 1)
		return false;
	char *chosen = strchr(value, '[');
	if (chosen) {
		*strchrnul(chosen, ']') = 0;
		memmove(value, chosen + 1, strlen(chosen));
	}
	return true;
}

static void remember(const char *path)
{
	uint32_t index = 0;
	while (index < table->count && index < MAX_SETTINGS && strcmp(table->known[index].path, path))
		index++;
	if (index == table->count) {
		struct setting first;
		if (!read_value(path, first.value) || (index = table->count++) >= MAX_SETTINGS)
			return;
		strcpy(first.path, path);
		table->known[index] = first;
	}
	if (index < MAX_SETTINGS) {
		proc->settings_opened[index] = true;
		proc->dirty |= DIRTY_SETTINGS;
	}
}

void restore_settings(void)
{
	for (uint32_t i = 0; i < MAX_SETTINGS; i++) {
		const struct setting *first = &table->known[i];
		char now[VALUE_BYTES];
		if (proc->settings_opened[i] && read_value(first->path, now) && strcmp(now, first->value))
			write_file(first->path, first->value);
		proc->settings_opened[i] = false;
	}
}

static bool is_kernel_file(long fd)
{
	if (proc->remounted) {
		struct statfs system = {0};
		RAW(SYS_fstatfs, fd, (uintptr_t)&system);
		return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC;
	}
	// Unlike statfs, this asks nothing of a FUSE server.
	struct statx status = {0};
	RAW(SYS_statx, fd, (uintptr_t) "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, (uintptr_t)&status);
	dev_t device = makedev(status.stx_dev_major, status.stx_dev_minor);
	return device == procfs || device == sysfs;
}

// vet_open is given a descriptor that a program has opened, and returns it or an error.
long vet_open(long fd)
{
	if ((RAW(SYS_fcntl, fd, F_GETFL) & O_ACCMODE) == O_RDONLY || !is_kernel_file(fd))
		return fd;
	char link[32], path[PATH_BYTES] = "";
	sprintf(link, "/proc/self/fd/%d", (int)fd);
	RAW(SYS_readlinkat, AT_FDCWD, (uintptr_t)link, (uintptr_t)path, sizeof(path) - 1);
	bool is_of_task = starts_with(path, "/proc/") && path[6] >= '0' && path[6] <= '9';
	if (proc->remounted && !is_of_task) {
		RAW(SYS_close, fd);
		return -EROFS;
	}
	if (starts_with(path, "/proc/sys/net/") || (is_of_task && strstr(path, "/net/")))
		network_changed();
	else if (starts_with(path, "/proc/sys/") || starts_with(path, "/sys/"))
		remember(path);
	return fd;
}
