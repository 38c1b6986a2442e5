// Is linked into a C reproducer of someone else's with ld's --wrap, to note how its calls fare.
// A reproducer that could not open its device has not shown that a bug is gone.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_NOTES = 1024, LINE_BYTES = 128, EXITED = -1 };

// Init prints the lines once the reproducer has ended. Each is for one place in the code, and one result.
static struct {
	char lines[MAX_NOTES][LINE_BYTES];
	_Atomic uint64_t keys[MAX_NOTES];
} *notes;

long __real_syscall(long number, ...);
_Noreturn void __real__exit(int status);

__attribute__((constructor)) static void share_notes(void)
{
	int fd = __real_syscall(SYS_openat, AT_FDCWD, "/longtail-calls", O_RDWR | O_CREAT, 0600);
	void *memory = ftruncate(fd, sizeof(*notes)) ? MAP_FAILED : mmap(NULL, sizeof(*notes), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	notes = memory == MAP_FAILED ? NULL : memory;
	close(fd);
}

// The path must be one that the kernel has been able to read.
static void note(const void *site, long number, int error, const char *path)
{
	uint64_t key = (uintptr_t)site << 28 ^ (number & 0xffff) << 12 ^ error;
	for (size_t i = 0; i < 64 && path[i]; i++)
		key = key * 31 + (path[i] >= '0' && path[i] <= '9' ? '0' : path[i]);
	for (size_t i = 0; notes && i < MAX_NOTES; i++) {
		uint64_t found = notes->keys[i];
		if (!found && atomic_compare_exchange_strong(&notes->keys[i], &found, key))
			snprintf(notes->lines[i], LINE_BYTES, "%p %ld %d %.64s", site, number, error, path);
		if (!found || found == key)
			return;
	}
}

static long observed(const void *site, long number, const long args[6])
{
	long result = __real_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
	int saved = errno, error = result == -1 ? errno : 0;
	const char *path = number == SYS_openat ? (const char *)args[1] : NULL;
#ifdef SYS_open
	path = number == SYS_open ? (const char *)args[0] : path;
#endif
	int was_read = !error || error == ENOENT || error == ENODEV || error == ENXIO || error == EACCES;
	note(site, number, error, path && was_read && *path == '/' ? path : "");
	errno = saved;
	return result;
}

#define OBSERVED(number, ...) observed(__builtin_return_address(0), number, (const long[6]){__VA_ARGS__})

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	return OBSERVED(number, a, b, c, d, e, f);
}

int __wrap_open(const char *path, int flags, int mode)
{
	// Of what is opened this way, syzkaller's set-up may do without all but the devices.
	if (strncmp(path, "/dev/", strlen("/dev/")) && flags & O_CLOEXEC)
		return __real_syscall(SYS_openat, AT_FDCWD, path, flags, mode);
	return OBSERVED(SYS_openat, AT_FDCWD, (long)path, flags, mode);
}

int __wrap_open64(const char *path, int flags, int mode) __attribute__((alias("__wrap_open")));

int __wrap_openat(int dir, const char *path, int flags, int mode)
{
	return OBSERVED(SYS_openat, dir, (long)path, flags, mode);
}

int __wrap_socket(int family, int type, int protocol)
{
	return OBSERVED(SYS_socket, family, type, protocol);
}

int __wrap_ioctl(int fd, unsigned long command, long argument)
{
	return OBSERVED(SYS_ioctl, fd, command, argument);
}

int __wrap_mount(const char *source, const char *target, const char *type, unsigned long flags, const void *data)
{
	// Likewise, it mounts these where it can.
	static const char optional[] = "fusectl binfmt_misc cgroup2 binder debugfs gadgetfs";
	if (!type || strstr(optional, type))
		return __real_syscall(SYS_mount, source, target, type, flags, data);
	return OBSERVED(SYS_mount, (long)source, (long)target, (long)type, flags, (long)data);
}

_Noreturn void __wrap__exit(int status)
{
	note(NULL, EXITED, status & 0xff, "");
	__real__exit(status);
}
