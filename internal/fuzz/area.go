package fuzz

import (
	"math"
	"math/rand/v2"
	"time"

	"longtail/internal/prog"
)

// An area is the calls of one description file, with the programs that found something in them.
// Time is shared by area, so that a small driver is not drowned by the thousands of programs that
// a network stack yields.
type area struct {
	index   int
	calls   []*prog.Syscall
	entries []*entry
	// explored and triaged are the guest time spent on new programs and on their findings.
	explored, triaged time.Duration
	// Each new entry waits for its comparisons to be traced and its allocations to be failed.
	unhinted []*entry
	hints    hintQueue
	faults   []fault
}

// entry is a corpus program and the call that it is kept for.
type entry struct {
	prog  *prog.Prog
	call  int
	edges int
	cost  time.Duration
	picks int
}

// Half of the time is split evenly: a deep bug gives no sign of itself until it is hit.
const areaFloor = 0.5

func (f *Fuzzer) addToArea(call *prog.Syscall) {
	a := f.areaOf[call.File]
	if a == nil {
		a = &area{index: len(f.areas)}
		f.areas, f.areaOf[call.File] = append(f.areas, a), a
	}
	if f.generator.Weight(call) > 0 {
		a.calls = append(a.calls, call)
	}
}

// energy favours programs that found much, built up state, run fast and have had few turns.
func (e *entry) energy() float64 {
	worth := math.Log2(float64(2+e.edges)) * math.Pow(float64(min(len(e.prog.Calls), 6)), 2)
	return worth / float64(16+e.picks) / (e.cost.Seconds() + 0.002)
}

// contestants is how many entries are drawn to pick one: a tournament needs no table of weights.
const contestants = 8

func (a *area) pick(rnd *rand.Rand) *entry {
	var best *entry
	for range contestants {
		if e := a.entries[rnd.IntN(len(a.entries))]; best == nil || e.energy() > best.energy() {
			best = e
		}
	}
	best.picks++
	return best
}

// admit puts an entry among those that are mutated. The caller holds the lock.
func (f *Fuzzer) admit(e *entry) {
	call := e.prog.Calls[e.call].Meta
	f.calls[call.ID].Covered = true
	f.generator.Learn(e.prog)
	a := f.areaOf[call.File]
	a.entries = append(a.entries, e)
	if f.cfg.Features.Comparisons {
		a.unhinted = append(a.unhinted, e)
	}
	if f.cfg.Features.Faults {
		a.faults = append(a.faults, fault{e, 1})
	}
}
