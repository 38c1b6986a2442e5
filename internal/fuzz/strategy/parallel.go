package strategy

import (
	"math/rand/v2"

	"longtail/internal/prog"
)

// Parallel is the stage of a guest that has several CPUs, which only races the calls of stored programs.
// It collects no coverage: an edge that takes two CPUs would not show again on one.
type Parallel struct{ Env *Env }

// Few programs have more set-ups than this.
const racedSetUps = 3

// Next implements Stage.
func (s Parallel) Next(rnd *rand.Rand) *Trial {
	return &Trial{Prog: s.race(rnd), Use: ForCrashes, Strategy: "parallel"}
}

func (s Parallel) race(rnd *rand.Rand) *prog.Prog {
	generator := s.Env.Generator
	parent := s.Env.Areas.Choose(rnd).Pick(rnd)
	if parent == nil {
		return generator.Mutate(rnd, generator.Generate(rnd, nil, MinLength), prog.MutateRace, nil)
	}
	if rnd.IntN(2) == 0 {
		if p := parent.Prog().RacedWithSetUp(parent.Call, rnd.IntN(racedSetUps)); p != nil {
			return p
		}
	}
	return generator.Mutate(rnd, parent.Prog(), prog.MutateRace, nil)
}

// Strategies implements Stage.
func (Parallel) Strategies() []string { return []string{"parallel"} }
