package fuzz

import (
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// raceSource serves a guest that has several CPUs.
type raceSource struct{ *source }

// NewRaceSource returns a source that only races the calls of stored programs. It collects no coverage:
// an edge that takes two CPUs would not show again on one.
func (f *Fuzzer) NewRaceSource() exec.Source { return raceSource{f.newSource()} }

// Next implements exec.Source.
func (s raceSource) Next() *exec.Request { return s.issue(s.race) }

func (s raceSource) race() *exec.Request {
	var parent *entry
	s.mu.Lock()
	if a := s.areas[s.byArea.choose(s.rnd)]; len(a.entries) > 0 {
		parent = a.pick(s.rnd)
	}
	s.mu.Unlock()
	var p *prog.Prog
	if parent == nil {
		p = s.generator.Generate(s.rnd, nil, minLength)
	} else {
		p = parent.prog()
	}
	var raced *prog.Prog
	if parent != nil && s.rnd.IntN(2) == 0 {
		raced = p.RacedWithSetUp(parent.call, s.rnd.IntN(3))
	}
	if raced == nil {
		raced = s.generator.Mutate(s.rnd, p, prog.MutateRace, nil)
	}
	s.dropHangs(raced)
	risked := s.dropKnownCrashes(s.rnd, raced)
	return &exec.Request{Prog: raced, Tolerant: true, Done: func(result *exec.Result) {
		if result.Status <= exec.TimedOut {
			s.noteSurvival(risked)
		}
	}}
}
