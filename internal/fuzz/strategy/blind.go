package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
)

// Blind is the stage of a run without feedback: coverage is measured, but every program is a new one.
type Blind struct{ Env *Env }

// Next implements Stage.
func (b Blind) Next(rnd *rand.Rand) *Trial {
	area := b.Env.Areas.Any(rnd)
	return &Trial{
		Prog: b.Env.generate(rnd, area), Use: ForCounting, WholeTrace: true,
		Strategy: "generate", Turn: schedule.Turn{Area: area, Clock: b.Env.Clock},
	}
}

// Strategies implements Stage.
func (Blind) Strategies() []string { return []string{"generate"} }
