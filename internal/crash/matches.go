package crash

import (
	"slices"
	"strings"
)

// Matches reports whether a title names this crash: it is the report's own, or one that an earlier release
// or syzkaller would have given it. Several bugs may share such a title, so it does not tell crashes apart.
func (r *Report) Matches(title string) bool {
	return title == r.Title || slices.Contains(r.aliases, title) || r.Kind == KindHang && r.matchesHang(title)
}

// silentHang is the title of a stall that QEMU has shown before any watchdog spoke.
const silentHang = "kernel hang in {func}"

// stalls are the titles of a CPU that is stuck. Which one it gets depends on the watchdog that is first.
var stalls = []string{softLockup, hardLockup, rcuStall, silentHang}

func (r *Report) matchesHang(title string) bool {
	if strings.HasPrefix(r.Title, "INFO: task ") {
		return title == "a program cannot be killed"
	}
	own, function := stalledIn(r.Title), stalledIn(title)
	if own == "" || function == "" {
		return false
	}
	namesSame := func(alias string) bool { return stalledIn(alias) == function }
	if function == own || slices.ContainsFunc(r.aliases, namesSame) {
		return true
	}
	// The samples of a silent hang vary, and so does how far out their common frames reach.
	return strings.HasPrefix(title, "kernel hang") && slices.ContainsFunc(r.Frames, func(name string) bool {
		return callEntry.ReplaceAllString(name, "") == function
	})
}

// stalledIn returns the function in the title of a stall, or "" for any other title.
func stalledIn(title string) string {
	for _, template := range stalls {
		if function, ok := strings.CutPrefix(title, strings.TrimSuffix(template, "{func}")); ok {
			return function
		}
	}
	return ""
}
