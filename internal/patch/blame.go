package patch

import (
	"context"
	"slices"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/repro"
)

// blame finds the patch of a series that has brought each new crash.
func (c *check) blame(ctx context.Context) {
	steps := c.patch.Steps
	for i := range c.Crashes {
		found := &c.Crashes[i]
		if found.Verdict != Introduced || len(steps) < 2 {
			continue
		}
		first, last := firstToCrash(len(steps), func(step int) string {
			verdict, err := c.tryStep(ctx, steps[step], *found)
			c.cfg.Log.Info("tried a part of the series", "up_to", steps[step].Subject, "verdict", verdict, "error", err)
			return verdict
		})
		for _, step := range steps[first : last+1] {
			found.BroughtBy = append(found.BroughtBy, step.Subject)
		}
	}
}

// firstToCrash returns the range that holds the first of some steps to give Preexisting. The last is known to.
func firstToCrash(count int, try func(step int) (verdict string)) (first, last int) {
	last = count - 1
	var open []int
	for step := range last {
		open = append(open, step)
	}
	for len(open) > 0 {
		middle := len(open) / 2
		switch step := open[middle]; try(step) {
		case Preexisting:
			last = step
			open = open[:middle]
		case Introduced:
			first = step + 1
			open = open[middle+1:]
		default:
			open = slices.Delete(open, middle, middle+1)
		}
	}
	return first, last
}

// tryStep judges a crash as if the series began after a step.
func (c *check) tryStep(ctx context.Context, step Step, found Crash) (verdict string, err error) {
	saved, err := c.run.Crashes().Get(crash.ID(found.Title))
	if err != nil {
		return Unverified, err
	}
	overlay, err := step.After(ctx)
	if err != nil {
		return Unverified, err
	}
	runner, err := c.boot(ctx, overlay, "partly-patched")
	if err != nil {
		return Unverified, err
	}
	defer runner.Close()
	found.Verdict = Unverified
	err = found.verify(ctx, c.cfg.Target, saved, func() (repro.Guests, error) { return runner, nil })
	return found.Verdict, err
}

// Blame words BroughtBy, or returns "".
func (c Crash) Blame() string {
	switch len(c.BroughtBy) {
	case 0:
		return ""
	case 1:
		return "brought by " + c.BroughtBy[0]
	}
	return "brought by one of: " + strings.Join(c.BroughtBy, "; ")
}
