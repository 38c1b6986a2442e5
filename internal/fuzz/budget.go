package fuzz

import (
	"cmp"
	"slices"
	"time"
)

const (
	// Early on nearly every program finds something, and triage of it all would take most of the
	// time. So it gets this much for each second of an area's exploring, and more for new blocks.
	edgeShare, blockShare = 0.15, 0.6
	// triageCredit lets an area start before it has earned anything.
	triageCredit = 300 * time.Millisecond
	// runsPerFinding is about what a finding costs, in runs of the whole program.
	runsPerFinding = 4
)

// afford picks the findings that an area has time to triage, best first, and books their likely
// cost. The others can be found again.
func (f *Fuzzer) afford(a *area, found []finding, elapsed time.Duration) (chosen []finding, booked time.Duration) {
	for i := range found {
		for _, edge := range found[i].edges {
			if f.owed.Remove(edge) {
				found[i].blocks = max(found[i].blocks, 1)
			}
		}
	}
	slices.SortFunc(found, func(a, b finding) int { return cmp.Or(b.blocks-a.blocks, len(b.edges)-len(a.edges)) })
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, each := range found {
		share := edgeShare
		if each.blocks > 0 {
			share = blockShare
		}
		// An executor that makes edges stops reporting them, so what is passed over there is lost.
		if f.cfg.Features.Edges || each.vital || a.triaged+booked < triageCredit+time.Duration(share*float64(a.explored)) {
			chosen, booked = append(chosen, each), booked+runsPerFinding*elapsed
			continue
		}
		f.putBack(each)
	}
	a.triaged += booked
	return chosen, booked
}

// minimisingBudget is the time of this many average calls: plenty for most programs, and a run or
// two of one that needs a new network each time.
const minimisingBudget = 400

func (f *Fuzzer) timeToMinimise() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return time.Duration(minimisingBudget * f.totals.meanCost * float64(time.Second))
}
