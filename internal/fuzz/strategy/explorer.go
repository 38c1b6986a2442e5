package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
)

// Explorer is the stage of ordinary fuzzing: one bandit chooses an area, and another a strategy.
type Explorer struct {
	Clock *schedule.Clock

	areas *schedule.Areas
	mix   *Mix
}

// NewExplorer returns a stage that always has work.
func NewExplorer(env *Env) *Explorer {
	return &Explorer{Clock: env.Clock.Part(), areas: env.Areas, mix: NewMix(env, All)}
}

// Next implements Stage.
func (x *Explorer) Next(rnd *rand.Rand) *Trial {
	trial := x.mix.Next(rnd, x.areas.Choose(rnd))
	trial.Turn.Clock = x.Clock
	return trial
}

// Strategies implements Stage.
func (x *Explorer) Strategies() []string { return x.mix.Strategies() }

// Added implements pool.Listener.
func (x *Explorer) Added(e *pool.Entry) {
	if e.Origin != pool.Shared {
		x.mix.Follow(x.areas.Of(e.Calls, e.Call), e)
	}
}

// Removed implements pool.Listener.
func (*Explorer) Removed(*pool.Entry) {}
