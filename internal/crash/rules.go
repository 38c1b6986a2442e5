package crash

import (
	"regexp"
	"strings"
)

// rule recognises the first line of one kind of report. Titles follow syzbot's, so that a bug can
// be looked up there.
type rule struct {
	kind    string
	pattern *regexp.Regexp
	title   func(match []string, r *Report) string
}

// inFrame titles a report with a text, in which $1 is the pattern's group, and its guilty function.
func inFrame(text string) func([]string, *Report) string {
	return func(match []string, r *Report) string {
		title := strings.ReplaceAll(text, "$1", match[len(match)-1])
		if len(r.Frames) == 0 {
			return title
		}
		return title + " in " + r.Frames[0]
	}
}

func plain(text string) func([]string, *Report) string {
	return func(match []string, _ *Report) string { return strings.ReplaceAll(text, "$1", match[len(match)-1]) }
}

var kasanAccess = regexp.MustCompile(`(?m)^(Read|Write) of size`)

func kasanTitle(match []string, r *Report) string {
	return inFrame(strings.TrimSpace("KASAN: $1 "+r.find(kasanAccess)))(match, r)
}

func newRule(kind, pattern string, title func([]string, *Report) string) rule {
	return rule{kind, regexp.MustCompile("^" + pattern), title}
}

// rules is tried in order, so the general ones come last.
var rules = []rule{
	newRule("KASAN", `BUG: KASAN: ([a-z-]+)`, kasanTitle),
	newRule("KFENCE", `BUG: KFENCE: ([a-z -]+?)(?: read| write)? in `, inFrame("KFENCE: $1")),
	newRule("KMSAN", `BUG: KMSAN: ([a-z-]+)`, inFrame("KMSAN: $1")),
	newRule("KCSAN", `BUG: KCSAN: (.+)`, plain("KCSAN: $1")),
	newRule("UBSAN", `UBSAN: ([a-z-]+) in `, inFrame("UBSAN: $1")),
	newRule("oops", `BUG: kernel NULL pointer dereference`, inFrame("BUG: unable to handle kernel NULL pointer dereference")),
	newRule("oops", `BUG: unable to handle (?:page fault|kernel paging request)`, inFrame("BUG: unable to handle kernel paging request")),
	newRule("oops", `BUG: (?:\w+ )?stack guard page was hit`, inFrame("BUG: stack guard page was hit")),
	newRule("oops", `(?:Oops: )?(general protection fault|divide error|invalid opcode|double fault|stack segment|int3)[,:]`, inFrame("$1")),
	newRule("oops", `Oops: `, inFrame("kernel oops")),
	newRule("BUG", `list_(?:add|del) (?:corruption|double add)`, inFrame("BUG: corrupted list")),
	newRule("BUG", `kernel BUG at `, inFrame("kernel BUG")),
	newRule("hang", `(?:watchdog: )?BUG: soft lockup`, inFrame("BUG: soft lockup")),
	newRule("hang", `INFO: task .* blocked for more than`, inFrame("INFO: task hung")),
	newRule("hang", `(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected (?:expedited )?stall`, inFrame("INFO: rcu detected stall")),
	newRule("hang", `unregister_netdevice: waiting for`, plain("unregister_netdevice: waiting for DEV to become free")),
	newRule("BUG", `BUG: (sleeping function called from invalid context|scheduling while atomic|Bad page state|Bad page map|spinlock [a-z ]+?)(?: at|:| in| on)`, inFrame("BUG: $1")),
	newRule("BUG", `BUG: ([A-Za-z _-]+)`, plain("BUG: $1")),
	newRule("WARNING", `WARNING: possible (?:circular locking dependency|recursive locking|irq lock inversion)`, inFrame("possible deadlock")),
	newRule("WARNING", `WARNING: (suspicious RCU usage|inconsistent lock state|bad unlock balance|held lock freed|lock held when returning to user space)`, inFrame("WARNING: $1")),
	newRule("WARNING", `refcount_t: `, inFrame("WARNING: refcount bug")),
	newRule("WARNING", `WARNING: (?:CPU: \d+ PID: \d+ at |\S+:\d+ at |at \S+:\d+)`, inFrame("WARNING")),
	newRule("panic", `Kernel panic - not syncing: (.*)`, plain("kernel panic: $1")),
}

func matchRule(line string) (*rule, []string) {
	// Every rule has one of these, and most lines of a log have none.
	if !strings.ContainsAny(line, ":,") && !strings.Contains(line, "list_") {
		return nil, nil
	}
	line = strings.TrimSpace(clean(line))
	for i := range rules {
		if match := rules[i].pattern.FindStringSubmatch(line); match != nil {
			return &rules[i], match
		}
	}
	return nil, nil
}
