package former

import "regexp"

type rule struct {
	pattern *regexp.Regexp
	title   string
	// blame is nil if the title names no function.
	blame func(frames []string) string
}

func newRule(pattern, title string, blame func([]string) string) rule {
	return rule{regexp.MustCompile("^" + pattern), title, blame}
}

func warningAt(file string) string { return `WARNING: (?:CPU: \d+ PID: \d+ at |at )?` + file + `:\d+` }

var rules = []rule{
	newRule(`BUG: KASAN: (?:double|invalid)-free`, "KASAN: invalid-free", firstBut(`vfree|vunmap`)),
	newRule(`BUG: KASAN: ([a-z-]+)`, "KASAN: $1 {access}", innermost),
	newRule(`BUG: KFENCE: ([a-z -]+?) in `, "KFENCE: $1", innermost),
	newRule(`BUG: KMSAN: ([a-z-]+)`, "KMSAN: $1", innermost),
	newRule(`BUG: KCSAN: (.+)`, "KCSAN: $1", nil),
	newRule(`UBSAN: ([a-z -]+?) in `, "UBSAN: $1", firstBut(`handle_overflow`)),
	newRule(`(?:BUG: memory leak|(?:kmemleak: )?unreferenced object 0x[0-9a-f]+ \(size \d+\):)`,
		"memory leak", firstBut(`.*alloc.*|create_object`)),

	newRule(`(?:BUG:|Unable to handle) kernel NULL pointer dereference`,
		"BUG: unable to handle kernel NULL pointer dereference", innermost),
	newRule(`(?:BUG: unable to handle (?:page fault|kernel paging request)|Unable to handle kernel )`,
		"BUG: unable to handle kernel paging request", innermost),
	newRule(`BUG: (?:\w+ )?stack guard page was hit`, "BUG: stack guard page was hit", outermost),
	newRule(`Insufficient stack space to handle exception`, "BUG: stack guard page was hit", outermost),
	newRule(`(?:traps: )?PANIC: double fault`, "PANIC: double fault", innermost),
	newRule(`(?:Oops: )?stack segment:`, "stack segment fault", innermost),
	newRule(`(?:Oops: )?(general protection fault|divide error|invalid opcode|double fault|int3)[,:]`,
		"$1", innermost),
	newRule(`(?:Oops|Internal error): `, "kernel oops", innermost),

	newRule(`(?:watchdog: )?BUG: soft lockup`, "BUG: soft lockup", outermost),
	newRule(`INFO: task .* blocked (?:in I/O wait )?for more than`, "INFO: task hung", waiter),
	newRule(`(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall`, "INFO: rcu detected stall", outermost),
	newRule(`unregister_netdevice: waiting for`, "unregister_netdevice: waiting for DEV to become free", nil),
	newRule(`BUG: workqueue lockup`, "BUG: workqueue lockup", nil),

	newRule(`kernel BUG at lib/list_debug`, "BUG: corrupted list", innermost),
	newRule(`kernel BUG at mm/usercopy`, "BUG: bad usercopy", innermost),
	newRule(`kernel BUG at `, "kernel BUG", firstBut(`skb_.*`)),
	newRule(`BUG: (sleeping function called from invalid context|scheduling while atomic|Bad page state|(?:spinlock|rwlock) [a-z ]+?)(?: at|:| in| on)`,
		"BUG: $1", innermost),
	newRule(`BUG: using (\w+\(\)) in preemptible`,
		"BUG: using $1 in preemptible code", firstBut(`.*preempt.*|debug_.*`)),
	newRule(`BUG: (Bad page map|Bad rss-counter state)`, "BUG: $1", nil),
	newRule(`VFS: Busy inodes after unmount`, "VFS: Busy inodes after unmount (use-after-free)", nil),

	newRule(`WARNING: (?:possible (?:circular locking dependency|recursive locking|irq lock inversion)|\w+-safe -> \w+-unsafe lock order)`,
		"possible deadlock", innermost),
	newRule(`WARNING: inconsistent lock state`, "inconsistent lock state", innermost),
	newRule(`WARNING: suspicious RCU usage`, "WARNING: suspicious RCU usage", firstBut(`.*rcu.*`)),
	newRule(`WARNING: (bad unlock balance|held lock freed)`, "WARNING: $1", innermost),
	newRule(`WARNING: (?:\S+ )?(lock held when returning to user space|still has locks held)`,
		"WARNING: $1", innermost),
	newRule(`(?:\[ )?BUG: Invalid wait context`, "WARNING: locking bug", innermost),
	newRule(warningAt(`kernel/locking/lockdep\.c`),
		"WARNING: locking bug", firstBut(`.*lock_class|check_wait_context`)),
	newRule(`INFO: trying to register non-static key`,
		"INFO: trying to register non-static key", firstBut(`.*lock.*`)),

	newRule(`BUG: ([A-Za-z _-]+)`, "BUG: $1", nil),
	newRule(warningAt(`lib/refcount\.c`), "WARNING: refcount bug", innermost),
	newRule(warningAt(`lib/debugobjects\.c`), "WARNING: ODEBUG bug", innermost),
	newRule(warningAt(`\S+`), "WARNING", innermost),

	newRule(`Kernel panic - not syncing: stack-protector:`,
		"kernel panic: stack is corrupted", firstBut(`stack_chk_fail`)),
	newRule(`Kernel panic - not syncing: corrupted stack end`, "kernel panic: corrupted stack end", outermost),
	newRule(`Kernel panic - not syncing: (Attempted to kill init!|.*)`, "kernel panic: $1", nil),
}
