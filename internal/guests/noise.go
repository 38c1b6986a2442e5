package guests

import (
	"cmp"
	"slices"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
)

// noiseOf takes the data races and leaks with some titles for noise. A kernel has many that no one will mend,
// and each would otherwise end its guest before anything else could show.
func noiseOf(isNoise func(title string) bool) exec.Noise {
	return func(text string) bool {
		// The first line of a leak does not say whose it is.
		if !strings.Contains(text, "KCSAN: ") && !strings.Contains(text, "\nunreferenced object") {
			return false
		}
		report := crash.Parse(text)
		return report != nil && (crash.IsDataRace(report.Title) || crash.IsLeak(report.Title)) && isNoise(report.Title)
	}
}

// ForFuzzing has a guest scan for leaks by itself, and go on after the data races and leaks that are known.
func ForFuzzing(executor exec.Executor, known []string) {
	if own, ok := executor.(*native.Executor); ok {
		own.ScansByItself = true
		own.Ignore(noiseOf(func(title string) bool { return slices.Contains(known, title) }))
	}
}

// Expect implements repro.Guests.
func (r *Runner) Expect(title string) { r.expected.Store(&title) }

func (r *Runner) expectedTitle() string { return *cmp.Or(r.expected.Load(), new("")) }

func (r *Runner) noise() exec.Noise {
	return noiseOf(func(title string) bool { return r.expectedTitle() != "" && title != r.expectedTitle() })
}

// scanLeaks waits for a scan, if the guest has them and one can show what is expected.
func (r *Runner) scanLeaks() {
	title := r.expectedTitle()
	if own, ok := r.executor.(*native.Executor); ok && (title == "" || crash.IsLeak(title)) {
		own.ScanLeaks(r.guest)
	}
}
