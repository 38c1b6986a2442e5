package repro

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/kernel"
)

// detectors gives the option without which a kernel cannot make a report, or several of which it needs one.
var detectors = []struct{ title, options string }{
	{`^KASAN`, "KASAN"},
	{`^KASAN: (?:stack|alloca)-`, "KASAN_STACK"},
	{`^KASAN: vmalloc-`, "KASAN_VMALLOC"},
	{`^KFENCE`, "KFENCE"},
	{`^KMSAN`, "KMSAN"},
	{`^KCSAN`, "KCSAN"},
	{`^UBSAN`, "UBSAN"},
	{`^UBSAN: array-index`, "UBSAN_BOUNDS"},
	{`^UBSAN: shift`, "UBSAN_SHIFT"},
	{`^UBSAN: division`, "UBSAN_DIV_ZERO"},
	{`^UBSAN: invalid-load`, "UBSAN_BOOL UBSAN_ENUM"},
	{`^UBSAN: misaligned`, "UBSAN_ALIGNMENT"},
	{`^UBSAN: (?:signed-integer|negation)-overflow`, "UBSAN_SIGNED_WRAP UBSAN_INTEGER_WRAP UBSAN_SIGNED_OVERFLOW"},
	{`^memory leak`, "DEBUG_KMEMLEAK"},
	{`^possible deadlock|inconsistent lock state|[Ii]nvalid wait context`, "PROVE_LOCKING"},
	{`locking bug|bad unlock balance|held lock freed|lock held when|locks held|non-static key|nested lock`, "LOCKDEP"},
	{`suspicious RCU usage`, "PROVE_RCU"},
	{`sleeping function called`, "DEBUG_ATOMIC_SLEEP"},
	{`scheduling while atomic`, "PREEMPT_COUNT"},
	{`in preemptible`, "DEBUG_PREEMPT"},
	{`^BUG: (?:spinlock|rwlock) `, "DEBUG_SPINLOCK"},
	{`ODEBUG`, "DEBUG_OBJECTS"},
	{`corrupted list`, "DEBUG_LIST LIST_HARDENED"},
	{`bad usercopy`, "HARDENED_USERCOPY"},
	{`[Ff]ortify|buffer overflow in|field-spanning`, "FORTIFY_SOURCE"},
	{`(?i)redzone|poison overwritten|object already free`, "SLUB_DEBUG"},
	{`stack guard page`, "VMAP_STACK"},
	{`stack is corrupted`, "STACKPROTECTOR"},
	{`corrupted stack end`, "SCHED_STACK_END_CHECK"},
	{`task hung|task can't die`, "DETECT_HUNG_TASK"},
	{`soft lockup`, "SOFTLOCKUP_DETECTOR"},
	{`(?i)hard lockup`, "HARDLOCKUP_DETECTOR"},
	{`workqueue lockup`, "WQ_WATCHDOG"},
}

// assertion matches the titles of checks in the code, which any of assertionOptions can have put there.
var (
	assertion        = regexp.MustCompile(`^(?:WARNING(?:: ODEBUG bug)? in |kernel BUG|BUG: Bad page)`)
	assertionOptions = regexp.MustCompile(`^(?:BUG|LOCKDEP|PAGE_TABLE_CHECK|\w+_ASSERT|(?:EXT4|XFS|BTRFS|JBD2)_DEBUG|` +
		`DEBUG_(?:VM\w*|NET|SG|MUTEXES|RWSEMS|RT_MUTEXES|ATOMIC_SLEEP|VIRTUAL|OBJECTS_[A-Z_]+|NOTIFIERS|PLIST))$`)
	faultOptions = regexp.MustCompile(`^(?:FAILSLAB|FAIL_PAGE_ALLOC|FAIL_FUTEX|FAULT_INJECTION_(?:USERCOPY|DEBUG_FS))$`)
	// toolOptions change how a kernel is built or watched, and not what its calls can reach.
	toolOptions = regexp.MustCompile(`DEBUG|KCOV|GCOV|K[ACM]+SAN|UBSAN|KFENCE|LOCKDEP|PROVE_|FAIL|FAULT_INJ|UNWINDER|` +
		`FRAME_POINTER|KALLSYMS|IKCONFIG|DETECT|WATCHDOG|HARDEN|FORTIFY|STACKPROT|WERROR|RANDOMIZE|LOCALVERSION|` +
		`^(?:KERNEL|CC|GCC|LTO|RD|HZ|PRINTK|INIT|MITIGATION|MODULE)_`)
)

// optionsOn returns the options that match a pattern and are built in.
func optionsOn(config kernel.Config, pattern *regexp.Regexp) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if config[name] == "y" && pattern.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}

// DetectorsOf returns the lines of a config without which its kernel could not have made a report.
func DetectorsOf(title string, config kernel.Config) (lines []string) {
	for _, detector := range detectors {
		for _, name := range strings.Fields(detector.options) {
			if config[name] == "y" && regexp.MustCompile(detector.title).MatchString(title) {
				lines = append(lines, "CONFIG_"+name+"=y")
			}
		}
	}
	return lines
}

// assertionsOf returns the options of a kernel that its reproducer depends on, though the title does not tell.
func assertionsOf(r Reproducer, config kernel.Config) (names []string) {
	if assertion.MatchString(r.Title) {
		names = optionsOn(config, assertionOptions)
	}
	if r.injectsFaults() {
		names = append(names, optionsOn(config, faultOptions)...)
	}
	return names
}

// Blindness says why a kernel cannot show a crash even if it has the bug, or returns "".
func (k Kernel) Blindness(r Reproducer, cpus int) string {
	if r.injectsFaults() && !k.Faults {
		return "it injects a fault, and the kernel cannot: that needs CONFIG_FAULT_INJECTION and CONFIG_FAILSLAB"
	}
	for _, detector := range detectors {
		options := strings.Fields(detector.options)
		has := slices.ContainsFunc(options, func(name string) bool { return k.Config[name] == "y" })
		switch {
		case has || !regexp.MustCompile(detector.title).MatchString(r.Title):
		case len(k.Config) == 0:
			return fmt.Sprintf("the report needs CONFIG_%s, and the kernel's options are not known; "+
				"build it with CONFIG_IKCONFIG, or put its .config beside it", options[0])
		default:
			return fmt.Sprintf("the kernel lacks CONFIG_%s, which made the report", options[0])
		}
	}
	if len(k.Config) == 0 {
		return ""
	}
	needed := r.Assertions
	if len(needed) == 0 {
		needed = assertionsOf(r, kernel.Config{"BUG": "y", "FAILSLAB": "y"})
	}
	for _, name := range needed {
		if k.Config[name] != "y" {
			return fmt.Sprintf("the kernel lacks CONFIG_%s, which the crash may need", name)
		}
	}
	if cpus > 1 && k.Config["SMP"] != "y" {
		return fmt.Sprintf("the kernel lacks CONFIG_SMP, and the crash showed on %d CPUs", cpus)
	}
	return ""
}

// turnedOff words the features that one kernel has built in and another has turned off, or returns "".
// An option that the other does not mention is from another version, or lies under one that is off.
func turnedOff(was, now kernel.Config) string {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if was[name] == "y" && (now[name] == "n" || now[name] == "m") && !toolOptions.MatchString(name) {
			names = append(names, "CONFIG_"+name)
		}
	}
	const shown = 5
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
