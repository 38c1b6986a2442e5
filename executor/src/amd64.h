// What is particular to x86-64.
#pragma once

#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#define DATA_AREA ((uint8_t *)0x200000000000)
#define SHARED_AREA ((uint8_t *)0x1d3b5a7c3000)

// The frame at which the guest's RAM starts.
enum { FIRST_FRAME = 0 };

#define CLONE_ORDER(child_tid, tls) child_tid, tls

#define SYSCALL_WITH(after, ...)                                                                \
	register uint64_t r10 __asm__("r10") = args[3], r8 __asm__("r8") = args[4],             \
			      r9 __asm__("r9") = args[5];                                       \
	__asm__ volatile("syscall\n" after                                                      \
			 : "+a"(number)                                                         \
			 : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9) \
			   __VA_OPT__(, ) __VA_ARGS__                                           \
			 : "rcx", "r11", "cc", "memory");                                       \
	return number

// The child may share this stack, so it never returns to C. It lives for a moment, which lets the
// program signal it, and exits.
static inline long raw_clone(long number, const uint64_t args[6])
{
	static const struct timespec lifetime = {0, 5000000};
	SYSCALL_WITH("test %%rax, %%rax; jnz 1f\n"
		     "mov %[sleep], %%eax; mov %%rbx, %%rdi; xor %%esi, %%esi; syscall\n"
		     "mov %[exit], %%eax; xor %%edi, %%edi; syscall\n"
		     "1:",
		     "b"(&lifetime), [sleep] "i"(SYS_nanosleep), [exit] "i"(SYS_exit));
}
