// Tells the host where the executor's memory lies. The host maps all of the guest's RAM, so a
// list of page frames is all it needs, and the kernel needs no driver.
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "executor.h"

static uint32_t *directory;
static size_t listed;

enum { FIRST_PIN_FD = 512 };
static int pins;

// The host knows these pages by their frames, and NUMA balancing and compaction move even locked
// ones. They cannot move a page that a pipe refers to, so each is put in one that is never read.
void *map_pinned(size_t size)
{
	struct iovec memory = {map_shared(size), size};
	int ends[2];
	if (pipe(ends) || fcntl(ends[1], F_SETPIPE_SZ, size) < 0 || vmsplice(ends[1], &memory, 1, SPLICE_F_NONBLOCK) != (ssize_t)size)
		fail("pinning shared memory");
	close(ends[1]);
	keep_as(FIRST_PIN_FD + pins++, ends[0], "pinning shared memory");
	return memory.iov_base;
}

// close_pins leaves the pipes to init.
void close_pins(void)
{
	while (pins)
		close(FIRST_PIN_FD + --pins);
}

// See Documentation/admin-guide/mm/pagemap.rst.
static void read_frames(const void *start, size_t pages, uint32_t *frames)
{
	const uint64_t present = 1ULL << 63;
	uint64_t entries[pages];
	int fd = open("/proc/self/pagemap", O_RDONLY);
	if (fd < 0 || pread(fd, entries, sizeof(entries), (uintptr_t)start / PAGE * sizeof(*entries)) != (ssize_t)sizeof(entries))
		fail("reading /proc/self/pagemap, which needs CONFIG_PROC_PAGE_MONITOR");
	close(fd);
	for (size_t i = 0; i < pages; i++) {
		if (!(entries[i] & present)) {
			errno = EFAULT;
			fail("finding a shared page");
		}
		frames[i] = (uint32_t)entries[i] - FIRST_FRAME;
	}
}

uint32_t frame_of(const void *address)
{
	uint32_t frame;
	read_frames(address, 1, &frame);
	return frame;
}

void share_begin(void)
{
	directory = map_pinned(DIRECTORY_PAGES * PAGE);
	read_frames(directory, DIRECTORY_PAGES, root->directory);
}

void share_pages(const void *start, size_t size)
{
	read_frames(start, size / PAGE, directory + listed);
	listed += size / PAGE;
}
