package fuzz

import "longtail/internal/exec"

// rivalry is the next of the calls that set an entry's call up, to be raced with it.
type rivalry struct {
	*entry
	nth int
}

// nextRivalry races an entry's call with one that set it up. It returns nil if the area has none to try.
// A race shows no new coverage on the way to it, so chance alone seldom finds one.
func (s *source) nextRivalry(from origin) func() *exec.Request {
	a := from.area
	if len(a.rivalries) == 0 {
		return nil
	}
	next := takeAny(s, &a.rivalries)
	return func() *exec.Request {
		p := next.prog().RacedWithSetUp(next.call, next.nth)
		if p == nil {
			return s.explore()
		}
		s.mu.Lock()
		a.rivalries = append(a.rivalries, rivalry{next.entry, next.nth + 1})
		s.mu.Unlock()
		return s.try(p, from)
	}
}
