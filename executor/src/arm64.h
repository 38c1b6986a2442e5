// What is particular to arm64.
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define DATA_AREA ((uint8_t *)0x20000000)
#define SHARED_AREA ((uint8_t *)0x47c3000)

// The frame at which the RAM of QEMU's "virt" machine starts.
enum { FIRST_FRAME = 0x40000 };

#define CLONE_ORDER(child_tid, tls) tls, child_tid

// Calls that only x86-64 has get numbers that no program uses, so that one switch serves both.
enum {
	SYS_access = 0x10000, SYS_alarm, SYS_arch_prctl, SYS_chmod, SYS_chown, SYS_creat, SYS_dup2, SYS_epoll_create,
	SYS_epoll_wait, SYS_eventfd, SYS_fork, SYS_futimesat, SYS_get_thread_area, SYS_getdents, SYS_getpgrp,
	SYS_inotify_init, SYS_lchown, SYS_link, SYS_lstat, SYS_mkdir, SYS_mknod, SYS_open, SYS_pipe, SYS_poll,
	SYS_readlink, SYS_rename, SYS_rmdir, SYS_select, SYS_set_thread_area, SYS_signalfd, SYS_stat, SYS_symlink,
	SYS_time, SYS_unlink, SYS_utime, SYS_utimes, SYS_vfork,
};

#define SYSCALL_WITH(after, ...)                                                                           \
	register uint64_t x8 __asm__("x8") = number, x0 __asm__("x0") = args[0], x1 __asm__("x1") = args[1], \
			      x2 __asm__("x2") = args[2], x3 __asm__("x3") = args[3],                      \
			      x4 __asm__("x4") = args[4], x5 __asm__("x5") = args[5];                      \
	__asm__ volatile("svc #0\n" after                                                                  \
			 : "+&r"(x0)                                                                       \
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) __VA_OPT__(, ) __VA_ARGS__ \
			 : "cc", "memory");                                                                \
	return x0

// The child may share this stack, so it never returns to C. It lives for a moment, which lets the
// program signal it, and exits.
static inline long raw_clone(long number, const uint64_t args[6])
{
	static const struct timespec lifetime = {0, 5000000};
	SYSCALL_WITH("cbnz x0, 1f\n"
		     "mov x0, %[lifetime]; mov x1, #0; mov x8, %[sleep]; svc #0\n"
		     "mov x0, #0; mov x8, %[exit]; svc #0\n"
		     "1:",
		     [lifetime] "r"(&lifetime), [sleep] "i"(SYS_nanosleep), [exit] "i"(SYS_exit));
}
