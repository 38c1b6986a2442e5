// What is particular to 32-bit calls on an x86-64 kernel. The process stays a 64-bit one: the kernel
// takes the 32-bit paths for whatever comes in by int 0x80.
#pragma once

#include "amd64.h"

#undef DATA_AREA
#define DATA_AREA ((uint8_t *)0x80000000)

#define CALL(number, ...) or_minus_one(compat_syscall(number, (const uint64_t[6]){__VA_ARGS__}))

// The sixth argument goes in the frame pointer, which is saved below the red zone.
static inline long compat_syscall(long number, const uint64_t args[6])
{
	register uint64_t sixth __asm__("r12") = args[5];
	__asm__ volatile("sub $128, %%rsp; push %%rbp; mov %%r12, %%rbp\n"
			 "int $0x80\n"
			 "pop %%rbp; add $128, %%rsp"
			 : "+a"(number)
			 : "b"(args[0]), "c"(args[1]), "d"(args[2]), "S"(args[3]), "D"(args[4]), "r"(sixth)
			 : "r8", "r9", "r10", "r11", "cc", "memory");
	return (uint32_t)number > -4096U ? (long)(int32_t)number : (long)(uint32_t)number;
}
