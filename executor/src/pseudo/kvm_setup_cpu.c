#include <errno.h>
#include <linux/kvm.h>
#include <string.h>

#include "pseudo.h"

// Bits is 8 for real mode, and otherwise that of the code segment.
struct kvm_code {
	uint64_t bits;
	const uint8_t *bytes;
	uint64_t size;
};

// syz_kvm_setup_cpu(machine, CPU, 24 pages, code, 1, flags, options, count) gives a machine the pages as its
// memory, and readies an x86 CPU to run the code and halt. Of the flags it knows only that for user mode.
long syz_kvm_setup_cpu(const uint64_t *args)
{
#ifdef __x86_64__
	const uint64_t pages = 24, tables = 0x1000, start = 0x5000, stack = 0x8000, user_mode = 1 << 3, halt = 0xf4;
	const struct kvm_code *code = POINTER(args[3]);
	uint8_t *memory = POINTER(args[2]);
	struct kvm_userspace_memory_region region = {.memory_size = pages * 0x1000, .userspace_addr = args[2]};
	struct kvm_sregs special;
	long error = IOCTL(args[0], KVM_SET_USER_MEMORY_REGION, &region) ?: IOCTL(args[1], KVM_GET_SREGS, &special);
	if (error)
		return error;
	uint64_t size = code->size < 0x1000 ? code->size : 0xfff;
	memcpy(memory + start, code->bytes, size);
	memory[start + size] = halt;
	special.cs.base = special.cs.selector = 0;
	if (code->bits != 8) {
		uint8_t level = args[5] & user_mode ? 3 : 0;
		struct kvm_segment data = {.limit = ~0U, .selector = 0x10 | level, .type = 3, .present = 1, .dpl = level, .db = code->bits != 16, .s = 1, .g = 1};
		special.cs = special.ds = special.es = special.fs = special.gs = special.ss = data;
		special.cs.selector = 0x8 | level;
		special.cs.type = 11;
		special.cr0 |= 1;
	}
	if (code->bits == 64) {
		// KVM lets only a CPU that claims long mode enter it.
		_Alignas(struct kvm_cpuid2) uint8_t room[sizeof(struct kvm_cpuid2) + sizeof(struct kvm_cpuid_entry2)];
		struct kvm_cpuid2 *leaves = (void *)room;
		*leaves = (struct kvm_cpuid2){.nent = 1};
		leaves->entries[0] = (struct kvm_cpuid_entry2){.function = 0x80000001, .edx = 1 << 29 | 1 << 20 | 1 << 11};
		IOCTL(args[1], KVM_SET_CPUID2, leaves);
		// Three levels of tables map the first 2 MiB to themselves, for any access.
		const uint64_t entries[] = {(tables + 0x1000) | 7, (tables + 0x2000) | 7, 0x87};
		for (int i = 0; i < 3; i++)
			memcpy(memory + tables + i * 0x1000, &entries[i], sizeof(*entries));
		special.cr3 = tables;
		special.cr4 |= 1 << 5;
		special.cr0 |= 1U << 31;
		special.efer |= 1 << 8 | 1 << 10;
		special.cs.l = 1;
		special.cs.db = 0;
	}
	struct kvm_regs registers = {.rip = start, .rsp = stack, .rflags = 2};
	return IOCTL(args[1], KVM_SET_SREGS, &special) ?: IOCTL(args[1], KVM_SET_REGS, &registers);
#else
	(void)args;
	return -ENOSYS;
#endif
}
