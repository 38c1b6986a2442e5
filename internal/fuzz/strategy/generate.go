package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// New programs have this many calls. Longer ones take longer to minimise than they save.
const (
	MinLength = 4
	maxLength = 16
)

// newGenerate makes new programs that start with a call of the area.
func newGenerate(env *Env) Strategy {
	return Func(func(rnd *rand.Rand, area *schedule.Area) *Trial {
		return &Trial{Prog: env.generate(rnd, area)}
	})
}

func (env *Env) generate(rnd *rand.Rand, area *schedule.Area) *prog.Prog {
	first := area.Call(rnd)
	if first != nil && !area.Narrow && rnd.Float64() >= env.Generator.Weight(first) {
		first = nil
	}
	return env.Generator.Generate(rnd, first, MinLength+rnd.IntN(maxLength-MinLength+1))
}
