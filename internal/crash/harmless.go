package crash

import (
	"regexp"
	"strings"
)

var (
	harmlessTitle = regexp.MustCompile(`^(?:WARNING in |UBSAN: shift-out-of-bounds )`)
	// After these, memory is corrupt or lockdep has turned itself off.
	harm = regexp.MustCompile(
		`DEBUG_(?:LOCKS|RWSEMS)_WARN_ON|kernel/locking/|refcount_t:|ODEBUG:|corruption|Kernel panic`)
)

// IsHarmless reports whether a kernel that goes on after this report, and no other, is as good to fuzz as before.
func (r *Report) IsHarmless() bool {
	text, _, _ := strings.Cut(r.Text, "Kernel panic - not syncing: kernel: panic_on_warn")
	text, _, _ = strings.Cut(text, "Kernel panic - not syncing: UBSAN: panic_on_warn")
	text, _, _ = strings.Cut(text, "Kernel panic - not syncing: panic_on_warn")
	reports := 0
	for line := range strings.Lines(text) {
		if Starts(line) {
			reports++
		}
	}
	return reports == 1 && harmlessTitle.MatchString(r.Title) && !harm.MatchString(text)
}

// IsDataRace reports whether a title is KCSAN's.
func IsDataRace(title string) bool { return strings.HasPrefix(title, "KCSAN: ") }

// IsLeak reports whether a title is kmemleak's.
func IsLeak(title string) bool { return strings.HasPrefix(title, "memory leak") }
