package crash

import "slices"

// Alternative titles, under which syzbot gathers the ways in which one bug can show.
const (
	badAccess     = "bad-access in {func}"
	invalidFree   = "invalid-free in {func}"
	stackOverflow = "stack-overflow in {func}"
	stall         = "stall in {func}"
	hang          = "hang in {func}"
)

// Titles that several formats share.
const (
	deadlock      = "possible deadlock in {func}"
	doubleFault   = "PANIC: double fault in {func}"
	hardLockup    = "BUG: hard lockup in {func}"
	lockingBug    = "WARNING: locking bug in {func}"
	nullPointer   = "BUG: unable to handle kernel NULL pointer dereference in {func}"
	pagingRequest = "BUG: unable to handle kernel paging request in {func}"
	protection    = "general protection fault in {func}"
	rcuStall      = "INFO: rcu detected stall in {func}"
	softLockup    = "BUG: soft lockup in {func}"
)

// formats holds every kind of report of Linux 6.1 to 7.3, on x86-64 and arm64. The first row that matches
// a line is taken, so general ones come last. Titles follow syzbot's, so that a bug can be looked up there.
var formats = slices.Concat(
	// mm/kasan/report.c. A bad free is one title, since timing decides whether it looks like a double one.
	group("KASAN",
		row(`BUG: KASAN: (?:double|invalid)-free`, "KASAN: invalid-free in {func}").alias(invalidFree),
		row(`BUG: KASAN: invalid-access$`, "KASAN: invalid-access"),
		row(`BUG: KASAN: ([a-z-]+)`, "KASAN: $1 {detail} in {func}").
			detail(`(?m)^(Read|Write) (?:of size|at addr)`).alias(badAccess),
	),

	// mm/kfence, mm/kmsan and mm/kmemleak.c print a saved stack. A "Call Trace" after it is the panic's.
	group("KFENCE",
		row(`BUG: KFENCE: invalid free in `, "KFENCE: invalid free in {func}").from(firstStack).alias(invalidFree),
		row(`BUG: KFENCE: ([a-z -]+?) in `, "KFENCE: $1 in {func}").from(firstStack).alias(badAccess),
	),
	group("KMSAN",
		row(`BUG: KMSAN: ([a-z-]+)`, "KMSAN: $1 in {func}").from(firstStack).skip(dataHandlers).alias(badAccess),
	),
	group("leak",
		row(`BUG: memory leak`, "memory leak in {func}").from(firstStack).skip(anyAllocator),
		row(`unreferenced object (?:\(percpu\) )?0x[0-9a-f]+ \(size \d+\):`, "memory leak in {func}").
			from(firstStack).skip(anyAllocator),
	),

	// kernel/kcsan/report.c names both sides of a race itself, in a fixed order.
	group("KCSAN",
		row(`BUG: KCSAN: (.+? in \S+)(?: \[\w+\])?( / \S+)?`, "KCSAN: $1$2"),
	),

	// lib/ubsan.c. With CONFIG_UBSAN_TRAP, a check is worded with spaces and has no place in the source.
	group("UBSAN",
		row(`UBSAN: array[ -]index[ -]out[ -]of[ -]bounds`, "UBSAN: array-index-out-of-bounds in {func}").
			alias(badAccess),
		row(`UBSAN: shift out of bounds`, "UBSAN: shift-out-of-bounds in {func}"),
		row(`UBSAN: divide/remainder overflow`, "UBSAN: division-overflow in {func}"),
		row(`UBSAN: loading invalid value`, "UBSAN: invalid-load in {func}"),
		row(`UBSAN: Undefined behaviour in `, "UBSAN: undefined-behaviour in {func}"),
		row(`UBSAN: ([a-z-]+) in \S`, "UBSAN: $1 in {func}"),
		row(`UBSAN: ([a-z ]+?)(?: at \S+\+0x|: [0-9a-f]+ \[#)`, "UBSAN: $1 in {func}"),
	),

	// mm/slub.c. Newer kernels say what was overwritten on a line of its own, before "Object corrupt".
	// Poison is checked by whoever allocates the object next, so the blame goes to whoever freed it.
	group("BUG",
		row(`\[((?:End )?Poison overwritten)\] 0x`, "BUG: $1 in {func}").from(freedIn, callTrace),
		row(`\[([A-Za-z ]+ overwritten)\] 0x`, "BUG: $1 in {func}"),
		row(slabBug+`((?:End )?Poison overwritten)`, "BUG: $1 in {func}").from(freedIn, callTrace),
		row(slabBug+`Objects remaining`, "BUG: Objects remaining on __kmem_cache_shutdown() in {func}"),
		row(slabBug+`([A-Za-z][A-Za-z ]*)`, "BUG: $1 in {func}"),
	),

	// Other checks of memory management. They notice the damage long after it is done, so most name no function.
	group("BUG",
		row(`BUG: Bad page (state|cache) in process`, "BUG: Bad page $1 in {func}").
			from(stackUnder(`page last allocated`), callTrace).skip(pageHandlers),
		row(`BUG: Bad page map in process`, "BUG: Bad page map"),
		row(`BUG: Bad rss-counter state`, "BUG: Bad rss-counter state"),
		row(`BUG: non-zero (\w+) on freeing mm`, "BUG: non-zero $1 on freeing mm: NUM"),
		row(`pagealloc: (?:memory corruption|single bit error)$`, "pagealloc: memory corruption"),
	),

	// Faults in the kernel. Both architectures get x86's words, so that a bug has one title on both.
	group("oops",
		row(`BUG: (?:unable to handle )?kernel NULL pointer dereference`, nullPointer).alias(badAccess),
		row(`BUG: unable to handle (?:page fault|kernel paging request)`, pagingRequest).alias(badAccess),
		row(`Unable to handle kernel NULL pointer dereference`, nullPointer).alias(badAccess),
		row(`Unable to handle kernel access to user memory`,
			"BUG: unable to handle kernel access to user memory in {func}").alias(badAccess),
		row(`Unable to handle kernel (?:paging request|.* at virtual address)`, pagingRequest).alias(badAccess),
		row(`general protection fault[,:]`, protection).alias(badAccess),
		row(`segment-related general protection fault:`, protection).alias(badAccess),
		row(`stack segment`+trapCode, "stack segment fault in {func}"),
		row(`divide error`+trapCode, "divide error in {func}"),
		row(`invalid opcode`+trapCode, "invalid opcode in {func}"),
		row(`int3`+trapCode, "int3 in {func}"),
		row(`invalid TSS`+trapCode, "invalid TSS in {func}"),
		row(`segment not present`+trapCode, "segment not present in {func}"),
		row(`fpu exception`+trapCode, "fpu exception in {func}"),
		row(`simd exception`+trapCode, "simd exception in {func}"),
		row(`Bad pagetable`+trapCode, "Bad pagetable in {func}"),
		row(`PANIC: double fault`, doubleFault),
		row(`traps: PANIC: double fault`, doubleFault),
		row(`double fault`+trapCode, doubleFault),
		row(`PANIC: (early exception|invalid or fatal FRED event)`, "PANIC: $1"),
		row(`Internal error: .*\[#\d+\]`, "Internal error in {func}").alias(badAccess),
		row(`Oops: .*\[#\d+\]`, "kernel oops in {func}"),
	),

	// A stack runs out at any depth of a recursion, so these name its entry.
	group("oops",
		row(`BUG: (?:\S+ )?stack guard page was hit`, "BUG: stack guard page was hit in {func}").
			blame(outermost).alias(stackOverflow),
		row(`Insufficient stack space to handle exception`, "kernel stack overflow in {func}").
			blame(outermost).alias(stackOverflow),
	),

	// Watchdogs.
	group(KindHang,
		row(`BUG: soft lockup`, softLockup).from(stalledStack).blame(outermost).alias(stall),
		row(`Watchdog detected hard LOCKUP`, hardLockup).from(stalledStack).blame(outermost).alias(stall),
		row(`CPU\d+: Watchdog detected hard LOCKUP`, hardLockup).from(stalledStack).blame(outermost).alias(stall),
		row(`INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall`, rcuStall).
			from(stalledStack).blame(outermost).alias(stall),
		row(`INFO: task .* blocked (?:in I/O wait )?for more than`, "INFO: task hung in {func}").
			blame(waiter).alias(hang),
		row(`INFO: task .* can't die for more than`, "INFO: task can't die in {func}").alias(hang),
		row(`unregister_netdevice: waiting for`, "unregister_netdevice: waiting for DEV to become free"),
		row(`BUG: workqueue lockup`, "BUG: workqueue lockup"),
	),

	// kernel/locking/lockdep.c. Its other stacks show how locks were taken in the past, by other code.
	group("lockdep",
		row(`WARNING: possible circular locking dependency`, deadlock).
			from(lockSites(2), firstStack, callTrace).skip(workRunners),
		row(`WARNING: possible (?:recursive locking|irq lock inversion)`, deadlock).from(lockSites(1), callTrace),
		row(`WARNING: \S+-safe -> \S+-unsafe lock order`, deadlock).from(stackUnder(`which became`), callTrace),
		row(`WARNING: inconsistent lock state`, "inconsistent lock state in {func}"),
		row(`WARNING: suspicious RCU usage`, "WARNING: suspicious RCU usage in {func}").skip(rcuFunctions),
		row(`WARNING: Nested lock was not taken`, "WARNING: nested lock was not taken in {func}"),
		row(`WARNING: (bad unlock balance|bad contention) detected`, "WARNING: $1 in {func}"),
		row(`WARNING: (held lock freed|lock held when returning to user space)`, "WARNING: $1 in {func}").
			from(lockSites(1), callTrace),
		row(`WARNING: .*still has locks held!`, "WARNING: still has locks held in {func}").
			from(lockSites(1), callTrace),
		row(`WARNING: chain_key collision`, "WARNING: chain_key collision"),
		row(`BUG: Invalid wait context`, lockingBug),
		row(warning(`kernel/locking/lockdep\.c`, `\w*lock_`), lockingBug),
		row(`INFO: trying to register non-static key`, "INFO: trying to register non-static key in {func}").
			skip(lockWrappers),
	),

	// Checks of locks and of the context that code runs in.
	group("BUG",
		row(`BUG: ((?:spinlock|rwlock) [A-Za-z ]+?) on CPU#`, "BUG: $1 in {func}").skip(lockWrappers),
		row(`BUG: (sleeping function called from invalid context)`, "BUG: $1 in {func}"),
		row(`BUG: (scheduling while atomic|scheduling in a non-blocking section)`, "BUG: $1 in {func}"),
		row(`BUG: (assuming (?:atomic|non migratable) context)`, "BUG: $1 in {func}"),
		row(`BUG: using (\w+\(\)) in preemptible`, "BUG: using $1 in preemptible code in {func}"),
		row(`BUG: workqueue leaked`, "BUG: workqueue leaked lock or atomic in {func}").from(workFunction),
	),

	// The VFS. The file system and the device are left out: one bug shows on many.
	group("BUG",
		row(`BUG: Dentry `, "BUG: Dentry still in use in unmount"),
		row(`VFS: Busy inodes after unmount`, "VFS: Busy inodes after unmount (use-after-free)"),
		row(`VFS: Close: file count is 0`, "VFS: Close: file count is zero (use-after-free)"),
	),

	// A panic of Rust ends in the same BUG() every time. Since Rust 1.73, its message has a line of its own.
	group("BUG",
		row(`rust_kernel: panicked at '(.{1,80}).*', \S+:\d+`, "$1 in {func}"),
		row(`rust_kernel: panicked at `, "{detail} in {func}").detail(`rust_kernel: panicked at .*\n+(.{1,80})`),
	),

	// BUG(), and whatever else calls itself a BUG.
	group("BUG",
		row(`kernel BUG at (?:\S*/)?lib/list_debug\.c`, "BUG: corrupted list in {func}").alias(badAccess),
		row(`kernel BUG at (?:\S*/)?mm/usercopy\.c`, "BUG: bad usercopy in {func}"),
		row(`kernel BUG at `, "kernel BUG in {func}").skip(skbFunctions),
		row(`Kernel BUG at `, "kernel BUG in {func}").skip(skbFunctions),
		row(`BUG: (\S.*)`, "BUG: $1"),
	),

	// WARN(). Where a library warns of misuse, the title says which.
	group("WARNING",
		row(warning(`lib/refcount\.c`, ``), "WARNING: refcount bug in {func}"),
		row(warning(`lib/debugobjects\.c`, ``), "WARNING: ODEBUG bug in {func}").skip(objectKeepers),
		row(warning(`lib/kobject\.c`, ``), "WARNING: kobject bug in {func}"),
		row(warning(`mm/usercopy\.c`, ``), "WARNING: bad usercopy in {func}"),
		row(warning(`fs/proc/generic\.c`, `proc_register`), "WARNING: proc registration bug in {func}").
			skip(procFunctions),
		row(warning(`mm/\w+\.c`, `k?v?malloc`), "WARNING: kmalloc bug in {func}"),
		row(warning(`mm/vmalloc\.c`, `__vmalloc_node`), "WARNING: zero-size vmalloc in {func}"),
		row(warning(`\S+`, `usb_submit_urb\b`), "WARNING in {func}/usb_submit_urb"),
		row(warning(`\S+`, ``), "WARNING in {func}"),
		row(`WARNING: (?:CPU: \d+ PID: \d+ )?at (?:\S+\+)?0x`, "WARNING in {func}"),
	),

	// x86's unwinders have met a stack that makes no sense. All other lines that start with "WARNING:" are advice.
	group("WARNING",
		row(`WARNING: kernel stack regs at .* has bad 'bp' value`, "WARNING: kernel stack regs has bad 'bp' value"),
		row(`WARNING: kernel stack frame pointer at `, "WARNING: kernel stack frame pointer has bad value"),
		row(`WARNING: (stack recursion on stack type \d+)`, "WARNING: $1"),
		row(`WARNING: (stack going in the wrong direction\? at \S+)`, "WARNING: $1"),
	),

	// A panic with no report before it.
	group("panic",
		row(panics+`stack-protector:`, "kernel panic: stack is corrupted in {func}"),
		row(panics+`corrupted stack end`, "kernel panic: corrupted stack end in {func}").
			blame(outermost).alias(stackOverflow),
		row(panics+`kernel stack overflow`, "kernel stack overflow in {func}").blame(outermost).alias(stackOverflow),
		row(panics+`(Attempted to kill init!|.*)`, "kernel panic: $1"),
	),
)

// Parts of first lines.
const (
	panics   = `Kernel panic - not syncing: `
	slabBug  = `BUG \S.* \((?:Not tainted|Tainted: [^)]*)\): `
	trapCode = `: [0-9a-f]{4}\b`
)

// warning matches a WARN() in a file, and in a function that starts so. Since 6.19 the file comes first,
// after the condition if the kernel keeps that.
func warning(file, function string) string {
	return `WARNING: (?:CPU: \d+ PID: \d+ at |\[.*\] |at )?(?:\S*/)?` + file + `:\d+(?: at | |$)` + function
}

// tags are what a subsystem or a version of the kernel may put before a first line.
var tags = []string{
	"Oops: ",
	"Internal error: ",
	"watchdog: ",
	"NMI watchdog: ",
	"rcu: ",
	"kmemleak: ",
	"[ ",
}

// lookalikes are lines that match a format, and start no report.
var lookalikes = anyLine(
	// The count of reports that a rate limit has dropped.
	`BUG: Bad page \w+: \d+ messages suppressed`,

	// Messages that start with the name of a task, which a program is free to choose.
	taskComm+`\[\d+\]: `,
	taskComm+`\[\d+\] (?:bad frame in|overflowed sigaltstack|vsyscall|attempts to)`,
	taskComm+` \(\d+\):? `,
	taskComm+` invoked oom-killer`,
	taskComm+` uses obsolete `,
	taskComm+`: (?:page allocation failure|vmalloc error|attempt to access beyond end of device)`,
)

const taskComm = `.{1,15}`
