package crash

import (
	"cmp"
	"regexp"
	"strings"
)

// rule recognises the first line of one kind of report. Titles follow syzbot's, so that a bug can
// be looked up there.
type rule struct {
	kind    string
	pattern *regexp.Regexp
	// In title, $1 and $2 are the pattern's groups.
	title string
	// blame is nil if the title names no function.
	blame blame
}

func newRule(kind, pattern, title string, blame blame) rule {
	return rule{kind, regexp.MustCompile("^" + pattern), title, blame}
}

// warningAt matches a WARN in a file, as kernels before and from 6.19 word it.
func warningAt(file string) string { return `WARNING: (?:CPU: \d+ PID: \d+ at |at )?` + file + `:\d+` }

// rules is tried in order, so the general ones come last.
var rules = []rule{
	newRule("KASAN", `BUG: KASAN: (?:double|invalid)-free`, "KASAN: invalid-free", firstBut(`vfree|vunmap`)),
	newRule("KASAN", `BUG: KASAN: ([a-z-]+)`, "KASAN: $1 "+accessMark, innermost),
	newRule("KFENCE", `BUG: KFENCE: ([a-z -]+?) in `, "KFENCE: $1", innermost),
	newRule("KMSAN", `BUG: KMSAN: ([a-z-]+)`, "KMSAN: $1", innermost),
	newRule("KCSAN", `BUG: KCSAN: (.+)`, "KCSAN: $1", nil),
	newRule("UBSAN", `UBSAN: ([a-z -]+?) in `, "UBSAN: $1", firstBut(`handle_overflow`)),
	newRule("leak", `(?:BUG: memory leak|(?:kmemleak: )?unreferenced object 0x[0-9a-f]+ \(size \d+\):)`, "memory leak", firstBut(`.*alloc.*|create_object`)),

	newRule("oops", `(?:BUG:|Unable to handle) kernel NULL pointer dereference`, "BUG: unable to handle kernel NULL pointer dereference", innermost),
	newRule("oops", `(?:BUG: unable to handle (?:page fault|kernel paging request)|Unable to handle kernel )`, "BUG: unable to handle kernel paging request", innermost),
	newRule("oops", `BUG: (?:\w+ )?stack guard page was hit`, "BUG: stack guard page was hit", outermost),
	newRule("oops", `Insufficient stack space to handle exception`, "BUG: stack guard page was hit", outermost),
	newRule("oops", `(?:traps: )?PANIC: double fault`, "PANIC: double fault", innermost),
	newRule("oops", `(?:Oops: )?stack segment:`, "stack segment fault", innermost),
	newRule("oops", `(?:Oops: )?(general protection fault|divide error|invalid opcode|double fault|int3)[,:]`, "$1", innermost),
	newRule("oops", `(?:Oops|Internal error): `, "kernel oops", innermost),

	newRule(KindHang, `(?:watchdog: )?BUG: soft lockup`, "BUG: soft lockup", outermost),
	newRule(KindHang, `INFO: task .* blocked (?:in I/O wait )?for more than`, "INFO: task hung", waiter),
	newRule(KindHang, `(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall`, "INFO: rcu detected stall", outermost),
	newRule(KindHang, `unregister_netdevice: waiting for`, "unregister_netdevice: waiting for DEV to become free", nil),
	newRule(KindHang, `BUG: workqueue lockup`, "BUG: workqueue lockup", nil),

	newRule("BUG", `kernel BUG at lib/list_debug`, "BUG: corrupted list", innermost),
	newRule("BUG", `kernel BUG at mm/usercopy`, "BUG: bad usercopy", innermost),
	newRule("BUG", `kernel BUG at `, "kernel BUG", firstBut(`skb_.*`)),
	newRule("BUG", `BUG: (sleeping function called from invalid context|scheduling while atomic|Bad page state|(?:spinlock|rwlock) [a-z ]+?)(?: at|:| in| on)`, "BUG: $1", innermost),
	newRule("BUG", `BUG: using (\w+\(\)) in preemptible`, "BUG: using $1 in preemptible code", firstBut(`.*preempt.*|debug_.*`)),
	newRule("BUG", `BUG: (Bad page map|Bad rss-counter state)`, "BUG: $1", nil),
	newRule("BUG", `VFS: Busy inodes after unmount`, "VFS: Busy inodes after unmount (use-after-free)", nil),

	newRule("lockdep", `WARNING: (?:possible (?:circular locking dependency|recursive locking|irq lock inversion)|\w+-safe -> \w+-unsafe lock order)`, "possible deadlock", innermost),
	newRule("lockdep", `WARNING: inconsistent lock state`, "inconsistent lock state", innermost),
	newRule("lockdep", `WARNING: suspicious RCU usage`, "WARNING: suspicious RCU usage", firstBut(`.*rcu.*`)),
	newRule("lockdep", `WARNING: (bad unlock balance|held lock freed)`, "WARNING: $1", innermost),
	newRule("lockdep", `WARNING: (?:\S+ )?(lock held when returning to user space|still has locks held)`, "WARNING: $1", innermost),
	newRule("lockdep", `(?:\[ )?BUG: Invalid wait context`, "WARNING: locking bug", innermost),
	newRule("lockdep", warningAt(`kernel/locking/lockdep\.c`), "WARNING: locking bug", firstBut(`.*lock_class|check_wait_context`)),
	newRule("lockdep", `INFO: trying to register non-static key`, "INFO: trying to register non-static key", firstBut(`.*lock.*`)),

	newRule("BUG", `BUG: ([A-Za-z _-]+)`, "BUG: $1", nil),
	newRule("WARNING", warningAt(`lib/refcount\.c`), "WARNING: refcount bug", innermost),
	newRule("WARNING", warningAt(`lib/debugobjects\.c`), "WARNING: ODEBUG bug", innermost),
	newRule("WARNING", warningAt(`\S+`), "WARNING", innermost),

	newRule("panic", `Kernel panic - not syncing: stack-protector:`, "kernel panic: stack is corrupted", firstBut(`stack_chk_fail`)),
	newRule("panic", `Kernel panic - not syncing: corrupted stack end`, "kernel panic: corrupted stack end", outermost),
	newRule("panic", `Kernel panic - not syncing: (Attempted to kill init!|.*)`, "kernel panic: $1", nil),
}

// accessMark stands in a title for what KASAN says a few lines later.
const accessMark = "{access}"

var (
	kasanAccess = regexp.MustCompile(`(?m)^(Read|Write) of size`)
	// Two of lockdep's reports name a place, and have no stack.
	heldAt = regexp.MustCompile(`, at: (\w+)[\w.]*\+0x`)
)

// word sets a report's title, and notes if the function for it is missing.
func (rule *rule) word(r *Report, first string) {
	title := strings.ReplaceAll(rule.title, accessMark, r.find(kasanAccess))
	title = string(rule.pattern.ExpandString(nil, title, first, rule.pattern.FindStringSubmatchIndex(first)))
	if rule.blame != nil {
		if r.guilty = cmp.Or(rule.blame(r.Frames), r.find(heldAt)); r.guilty == "" {
			r.Corrupted = cmp.Or(r.Corrupted, "it is cut off before its stack")
		}
		title += " in " + cmp.Or(callEntry.ReplaceAllString(r.guilty, ""), "corrupted")
	}
	r.Title = Title(title)
}

func matchRule(line string) *rule {
	// Every rule has one of these, and most lines of a log have none.
	if !strings.ContainsAny(line, ":,") && !strings.Contains(line, " to handle ") {
		return nil
	}
	for i := range rules {
		if rules[i].pattern.MatchString(line) {
			return &rules[i]
		}
	}
	return nil
}
