// Thin wrappers around the kernel.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "executor.h"

// give_up takes a reason that may be NULL.
void give_up(const char *what, const char *reason)
{
	char text[sizeof(failure->text)];
	snprintf(text, sizeof(text), "%s%s%s", what, reason ? ": " : "", reason ?: "");
	dprintf(STDERR_FILENO, "longtail: executor failed: %s\n", text);
	if (failure && !failure->written) {
		strcpy(failure->text, text);
		failure->written = true;
	}
	// If init exits, the kernel panics before the console has shown the line.
	sleep_us(200000);
	_exit(1);
}

void fail(const char *what)
{
	give_up(what, strerror(errno));
}

// read_file gives the start of a file as a string, which is empty if it returns false.
bool read_file(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	ssize_t got = read(fd, text, size - 1);
	close(fd);
	text[got > 0 ? got : 0] = 0;
	return got > 0;
}

bool write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);
	if (fd < 0)
		return false;
	bool written = write(fd, text, strlen(text)) > 0;
	close(fd);
	return written;
}

// keep_as moves a descriptor to its place among the executor's own.
void keep_as(int wanted, int fd, const char *what)
{
	if (fd < 0 || dup2(fd, wanted) < 0)
		fail(what);
	close(fd);
}

// Low addresses lie under the data area, out of reach of a munmap with a wild length. They are
// not round, or a mutated number that the kernel takes for a pointer would hit them.
void *map_low(size_t size, int flags, int fd)
{
	static uint8_t *next = SHARED_AREA;
	void *memory = mmap(next, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, fd, 0);
	if (memory == MAP_FAILED)
		fail("mapping shared memory");
	next += (size + PAGE - 1) / PAGE * PAGE;
	return memory;
}

void *map_shared(size_t size)
{
	return map_low(size, MAP_ANONYMOUS | MAP_POPULATE, -1);
}

uint64_t now_us(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

// run_time_us leaves out the time that a busy host has kept from the guest. It can step back.
int64_t run_time_us(void)
{
	return now_us() - root->stolen_ms * 1000LL;
}

void sleep_us(long duration)
{
	struct timespec time = {duration / 1000000, duration % 1000000 * 1000};
	RAW(SYS_nanosleep, (uintptr_t)&time);
}

static long waking_us;

// measure_waking finds what a sleep costs the CPU: microseconds under KVM, and near a millisecond under
// emulation with lockdep. The quickest of a few has the least of other work in it.
void measure_waking(void)
{
	enum { SLEEPS = 8, SLEEP_US = 100 };
	waking_us = 1000;
	for (int i = 0; i < SLEEPS; i++) {
		uint64_t began_us = now_us();
		sleep_us(SLEEP_US);
		long took_us = now_us() - began_us - SLEEP_US;
		waking_us = took_us < waking_us ? took_us : waking_us;
	}
}

// nap_costing returns how long naps must be for their waking to take one part in so many of the CPU.
long nap_costing(long share)
{
	enum { LEAST_WAKING_US = 25 };
	return share * (waking_us > LEAST_WAKING_US ? waking_us : LEAST_WAKING_US);
}

void futex_wait(_Atomic uint32_t *word, uint32_t value)
{
	RAW(SYS_futex, (uintptr_t)word, FUTEX_WAIT, value);
}

void futex_wake(_Atomic uint32_t *word)
{
	RAW(SYS_futex, (uintptr_t)word, FUTEX_WAKE, 1);
}

long raw_syscall(long number, const uint64_t args[6])
{
	SYSCALL_WITH("");
}
