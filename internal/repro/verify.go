package repro

import (
	"context"
	"fmt"
)

// The verdicts of a Verification.
const (
	Crashes   = "crashes"
	Fixed     = "fixed"
	Undecided = "undecided"
)

// Verification says whether a kernel still has a crash.
type Verification struct {
	Title   string `json:"title"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	Runs    int    `json:"runs"`
	// Needed is how many runs without a crash show that it is gone.
	Needed int `json:"runs_needed"`
}

// maxDoubt is the chance that is left of calling a crash fixed by luck.
const maxDoubt = 0.01

// runsNeeded takes every rate of crashing as equally likely before the measured runs. The chance that the
// next run misses is then (misses + 1) / (runs + 2), by Laplace's rule of succession.
func (r Reproducer) runsNeeded() (needed int) {
	for doubt := 1.0; doubt > maxDoubt; needed++ {
		doubt *= float64(r.Runs-r.Crashed+needed+1) / float64(r.Runs+needed+2)
	}
	return needed
}

// Verify runs a reproducer until it crashes or has missed often enough, but at most so many times.
func Verify(ctx context.Context, guests Guests, r Reproducer, most int, progress func(Verification)) (Verification, error) {
	v := Verification{Title: r.Title, Verdict: Undecided, Needed: r.runsNeeded()}
	for v.Runs < min(v.Needed, most) {
		progress(v)
		outcome, err := guests.Try(ctx, r.Recipe, max(lingerFor(r.Title), longLinger))
		if err != nil {
			return v, err
		}
		switch v.Runs++; {
		case outcome.Report == nil:
			continue
		case outcome.Report.Title == r.Title:
			v.Verdict, v.Reason = Crashes, fmt.Sprintf("it showed in run %d", v.Runs)
		default:
			v.Reason = "the guest went down in another way: " + outcome.Report.Title
		}
		return v, nil
	}
	v.Reason = fmt.Sprintf("it did not show in %d runs; it had shown in %d of %d", v.Runs, r.Crashed, r.Runs)
	if v.Runs < v.Needed {
		v.Reason += fmt.Sprintf(". That is too few runs to tell; pass --runs %d", v.Needed)
	} else {
		v.Verdict = Fixed
	}
	return v, nil
}
