package fuzz

import (
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// fault is the next allocation to fail in an entry's call.
type fault struct {
	*entry
	nth int
}

// Later allocations of one call are mostly a loop's, and fail alike.
const maxFaults = 20

// nextFault fails one allocation of an entry's call. It returns nil if the area has none to try.
// Such runs count as coverage but never enter the corpus, whose programs must stand without faults.
func (s *source) nextFault(from origin) func() *exec.Request {
	a := from.area
	if len(a.faults) == 0 {
		return nil
	}
	next := takeAny(s, &a.faults)
	return func() *exec.Request {
		p := next.prog().Clone()
		p.Calls[next.call].Props = prog.Props{FailNth: next.nth}
		return &exec.Request{Prog: p, Collect: exec.CollectCoverage, Tolerant: true, Done: func(result *exec.Result) {
			s.charge(from, p, result)
			found := s.news(p, result, from.wanders())
			s.credit(from, found)
			for _, each := range found {
				s.putBack(each)
			}
			switch {
			case result.Status == exec.NotRun:
			case next.call < len(result.Calls) && result.Calls[next.call].FaultInjected && next.nth < maxFaults:
				next.nth++
			default:
				return
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			a.faults = append(a.faults, next)
		}}
	}
}
