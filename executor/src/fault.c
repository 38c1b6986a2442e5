// Makes a thread's allocations fail. See Documentation/fault-injection.
#include <fcntl.h>
#include <sys/syscall.h>

#include "executor.h"

enum { FIRST_FAULT_FD = 192 };
_Static_assert(FIRST_FAULT_FD == PROGRAM_FDS - MAX_THREADS, "each thread needs one of the program's last descriptors");

// allow_faults lets any allocation be failed, and quietly. It needs debugfs.
void allow_faults(void)
{
	write_file("/sys/kernel/debug/failslab/ignore-gfp-wait", "N");
	write_file("/sys/kernel/debug/failslab/verbose", "0");
	write_file("/sys/kernel/debug/fail_page_alloc/ignore-gfp-wait", "N");
	write_file("/sys/kernel/debug/fail_page_alloc/ignore-gfp-highmem", "N");
	write_file("/sys/kernel/debug/fail_page_alloc/min-order", "0");
	write_file("/sys/kernel/debug/fail_page_alloc/verbose", "0");
	write_file("/sys/kernel/debug/fail_usercopy/verbose", "0");
	write_file("/sys/kernel/debug/fail_futex/ignore-private", "N");
}

// arm_fault makes this thread's nth allocation fail.
long arm_fault(uint64_t nth)
{
	long low = RAW(SYS_openat, AT_FDCWD, (uintptr_t) "/proc/thread-self/fail-nth", O_RDWR);
	// The call must get the descriptors that it would get without a fault.
	long fd = RAW(SYS_fcntl, low, F_DUPFD, FIRST_FAULT_FD);
	RAW(SYS_close, low);
	char digits[20], *first = digits + sizeof(digits);
	for (; nth; nth /= 10)
		*--first = '0' + nth % 10;
	RAW(SYS_write, fd, (uintptr_t)first, digits + sizeof(digits) - first);
	return fd;
}

// disarm_fault returns whether the fault struck, which the count shows by having reached 0.
bool disarm_fault(long fd)
{
	char left[16];
	bool struck = RAW(SYS_pread64, fd, (uintptr_t)left, sizeof(left)) == 2 && left[0] == '0';
	// The write itself may be the operation that fails, and that disarms the thread too.
	RAW(SYS_write, fd, (uintptr_t) "0", 1);
	RAW(SYS_close, fd);
	return struck;
}
