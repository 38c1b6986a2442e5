package strategy

import (
	"math/rand/v2"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// faults fails each allocation of a new entry's call in turn. Such runs count as coverage but never enter
// the corpus, whose programs must stand without faults.
type faults struct {
	env     *Env
	waiting perArea[backlog[fault]]
}

// fault is the next allocation to fail.
type fault struct {
	*pool.Entry
	nth int
}

// Later allocations of one call are mostly a loop's, and fail alike.
const maxFaults = 20

func newFaults(env *Env) Strategy { return &faults{env: env} }

func (f *faults) Follow(area *schedule.Area, e *pool.Entry) {
	if f.env.Features.Faults {
		f.waiting.of(area).add(fault{e, 1})
	}
}

func (f *faults) Next(rnd *rand.Rand, area *schedule.Area) *Trial {
	waiting := f.waiting.of(area)
	next, ok := waiting.take(rnd)
	if !ok {
		return nil
	}
	p := next.Prog().Clone()
	p.Calls[next.Call].Props = prog.Props{FailNth: next.nth}
	observe := func(result *exec.Result, _ []feedback.Finding) {
		injected := next.Call < len(result.Calls) && result.Calls[next.Call].FaultInjected
		switch {
		case result.Status == exec.NotRun:
			waiting.add(next)
		case injected && next.nth < maxFaults:
			waiting.add(fault{next.Entry, next.nth + 1})
		}
	}
	return &Trial{Prog: p, Exact: true, Use: ForCredit, WholeTrace: true, Observe: observe}
}
