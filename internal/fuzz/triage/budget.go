package triage

import (
	"cmp"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
)

const (
	// Early on nearly every program finds something, and triage of it all would take most of the
	// time. So it gets this much for each second of an area's exploring, and more for new blocks.
	edgeShare, blockShare = 0.15, 0.6
	// credit lets an area start before it has earned anything.
	credit = 300 * time.Millisecond
	// runsPerFinding is about what a finding costs, in runs of the whole program.
	runsPerFinding = 4
	// Minimising gets the time of this many typical calls: plenty for most programs, and a run or two of
	// one that needs a new network each time.
	minimisingBudget = 400
)

// Afford picks the findings that an area has time to triage, best first, and books their likely cost.
// The others can be found again.
func (t *Triage) Afford(
	area *schedule.Area, findings []feedback.Finding, result *exec.Result,
) (chosen []feedback.Finding, booked time.Duration) {
	for i := range findings {
		findings[i] = findings[i].WithDeferred()
	}
	slices.SortFunc(findings, func(a, b feedback.Finding) int {
		return cmp.Or(b.Blocks-a.Blocks, len(b.Edges)-len(a.Edges))
	})
	for _, found := range findings {
		share := edgeShare
		// A mutant of a sound image reaches nearly as far as one of a stored image, and costs no reruns.
		if found.Blocks > 0 && len(area.Mounts) == 0 {
			share = blockShare
		}
		// It is paid for in advance, or the first find of each slow area would take minutes from a short run.
		cost := runsPerFinding * result.Elapsed
		hasTime := area.Triaged.Seconds()+(booked+cost).Seconds() < credit.Seconds()+share*area.Explored.Seconds()
		// A call that used up the program's time would do so at each rerun.
		timedOut := result.Status == exec.TimedOut && !result.Calls[found.Call].Finished
		if timedOut || !hasTime && !found.Vital && !t.Signal.IsReportedOnce() {
			found.PutBack()
			continue
		}
		chosen = append(chosen, found)
		booked += cost
	}
	area.Triaged.Add(booked)
	return chosen, booked
}

// NeededCalls returns how many of a program's calls its findings can depend on. A later call matters only
// if it may have woken one of them.
func NeededCalls(findings []feedback.Finding, result *exec.Result) (count int) {
	for _, found := range findings {
		if result.Calls[found.Call].Blocked && result.Status != exec.TimedOut {
			return len(result.Calls)
		}
		count = max(count, found.Call+1)
	}
	return count
}
