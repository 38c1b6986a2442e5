package fuzz

import (
	"slices"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// chooseAimed is the choice of where and how to get a program, for a run with goals.
func (s *source) chooseAimed() origin {
	shares := s.focus.goals[0].inside.sharing
	g := s.focus.goals[shares.byArea.choose(s.rnd)]
	if a := g.due(); a != g.surveyed && len(s.focus.known) == 0 {
		return origin{area: a, strategy: strategy(shares.byStrategy.choose(s.rnd))}
	}
	return origin{area: g.surveyed, strategy: surveyed}
}

// A program costs more than most calls do, so one holds several tries of the call that matters.
const minTries, maxTries = 2, 8

// nextRetry makes an entry's call several times over, with other arguments or in other states.
func (s *source) nextRetry(from origin) func() *exec.Request {
	e, tries := from.area.pick(s.rnd), minTries+s.rnd.IntN(maxTries-minTries+1)
	return func() *exec.Request {
		p := e.prog().Filter(func(i int) bool { return i <= e.call })
		if from.strategy == vary {
			return s.attempt(s.generator.Vary(s.rnd, p, tries), from)
		}
		return s.attempt(s.generator.Interleave(s.rnd, p, tries), from)
	}
}

// A call that has nothing to do with a goal can cost as much as a hundred that do, so only this share of its
// programs keeps such calls. Those are how new steps are found.
const strayShare = 0.2

func (s *source) dropStrays(p *prog.Prog, from origin) *prog.Prog {
	g := from.area.goal
	if g == nil || from.strategy == surveyed || s.rnd.Float64() < strayShare {
		return p
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept := p.Keeping(func(call *prog.Syscall) bool { return g.steps[call.ID] || g.byCall[call.ID] >= g.bar() }); len(kept.Calls) > 0 {
		return kept
	}
	return p
}

// nearComparisons returns those made near a goal, if there are any.
func (f *focus) nearComparisons(all []prog.Comparison) []prog.Comparison {
	if near := slices.DeleteFunc(slices.Clone(all), func(c prog.Comparison) bool { return !f.Nearness.Surrounds(c.PC) }); len(near) > 0 {
		return near
	}
	return all
}
