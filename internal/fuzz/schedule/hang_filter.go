package schedule

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// HangFilter keeps the calls that time out from new programs. It is safe for concurrent use.
type HangFilter struct {
	execs atomic.Int64
	// hangs is replaced at each change, which is rare, so that reading it takes no lock.
	hangs    atomic.Pointer[Hangs]
	changing sync.Mutex
}

// NewHangFilter carries on from a workdir that has seen so many programs.
func NewHangFilter(earlier Hangs, execs int64) *HangFilter {
	f := &HangFilter{}
	f.hangs.Store(&earlier)
	f.execs.Store(execs)
	return f
}

// Observe learns from the result of any program that has run.
func (f *HangFilter) Observe(p *prog.Prog, result *exec.Result) {
	execs := f.execs.Add(1)
	if result.Status != exec.TimedOut {
		return
	}
	f.changing.Lock()
	defer f.changing.Unlock()
	hangs := f.Hangs()
	hangs.blame(p, result, execs)
	f.hangs.Store(&hangs)
}

// Hangs returns a copy of the blame that has not faded.
func (f *HangFilter) Hangs() Hangs {
	hangs := Hangs{}
	maps.Copy(hangs, *f.hangs.Load())
	hangs.forget(f.execs.Load())
	return hangs
}

// An avoided call is still made one time in this many, in case it hangs only with some arguments.
const hangOdds = 16

// Apply removes the avoided calls from a program, whether it has inherited or gained them.
func (f *HangFilter) Apply(rnd *rand.Rand, p *prog.Prog) {
	hangs, execs := *f.hangs.Load(), f.execs.Load()
	for i := range slices.Backward(p.Calls) {
		if hangs.avoidsCall(p, i, execs) && rnd.IntN(hangOdds) > 0 {
			p.RemoveCall(i)
		}
	}
}
