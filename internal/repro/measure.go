package repro

import (
	"slices"

	"longtail/internal/prog"
)

// Each run of a hang takes a watchdog's time, so it gets fewer.
const measuredRuns, measuredHangs = 5, 3

// measurement is what some runs of one recipe have shown.
type measurement struct {
	recipe  Recipe
	crashed int
	// last is the latest run that crashed.
	last  Outcome
	calls Calls
}

// measure counts the crashes of a few runs. Minimising takes one crash for proof, so on a rare one it can go too far:
// a recipe that never crashes gives way to ever earlier ones. If none does, there is no reproducer.
func (s *search) measure() {
	s.stage = "measuring"
	runs, stride := measuredRuns, 2
	if IsHang(s.Title) {
		runs = measuredHangs
		stride = len(s.crashed) + 1
	}
	var best measurement
	for back := 1; best.crashed == 0 && s.err == nil; back *= stride {
		recipe := s.crashed[max(len(s.crashed)-back, 0)]
		best = s.count(recipe, runs)
		if recipe.Rounds < manyRounds && best.crashed < runs && (best.crashed == 0 || !IsHang(s.Title)) {
			recipe.Rounds = manyRounds
			if more := s.count(recipe, runs); more.crashed > best.crashed {
				best = more
			}
		}
		if back >= len(s.crashed) {
			break
		}
	}
	r := &s.result
	switch {
	case s.err != nil:
	case best.crashed == 0:
		r.Recipe = Recipe{}
	default:
		r.Recipe = best.recipe
		r.Crashed = best.crashed
		r.Runs = runs
		r.Outcome = best.last
		s.describe(best)
	}
}

func (s *search) count(recipe Recipe, runs int) measurement {
	m := measurement{recipe: recipe}
	m.calls, _ = NewCalls(recipe)
	for range runs {
		outcome, same := s.try(recipe)
		m.calls.mergeResults(outcome.Calls)
		if same {
			m.crashed++
			m.last = outcome
		}
	}
	return m
}

// describe notes what a run on another kernel is to be compared with.
func (s *search) describe(m measurement) {
	r := &s.result
	// A program that crashes may leave no results, so the calls before the crash run once more without it.
	culprit := m.last.culpritIndex(m.recipe)
	if slices.ContainsFunc(m.calls[:culprit], func(c CallOutcome) bool { return c.result() == resultUnknown }) {
		prefix := firstCalls(m.recipe, culprit)
		outcome, _ := s.trial("the calls before the crash", func() (Outcome, error) {
			return s.guests.Try(s.ctx, prefix, shortLinger)
		})
		m.calls.mergeResults(outcome.Calls)
	}
	r.Results = nil
	for i, c := range m.calls {
		result := c.result()
		if i > culprit && !c.Started && m.recipe.Rounds == 1 {
			result = resultNotMade
		}
		r.Results = append(r.Results, result)
	}
	if s.Symbolize != nil {
		s.Symbolize(m.last.Report)
	}
	r.Title, r.Images = s.Title, checkImages(s.ctx, m.recipe)
	r.Stack = StackOf(s.Title, m.last.Report)
	r.Assertions = assertionsOf(r.Reproducer, s.guests.Kernel().Config)
}

// firstCalls returns the recipe that makes so many of another's calls, once.
func firstCalls(recipe Recipe, count int) Recipe {
	var programs []*prog.Prog
	for _, p := range recipe.Programs {
		if count > 0 {
			programs = append(programs, p.Filter(func(i int) bool { return i < count }))
		}
		count -= len(p.Calls)
	}
	return Recipe{Programs: programs, Rounds: 1}
}
