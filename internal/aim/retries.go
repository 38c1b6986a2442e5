package aim

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

// retries make an entry's call several times over: with other arguments, and in other states.
var retries = []strategy.Kind{
	{Name: "vary", New: retry((*prog.Generator).Vary)},
	{Name: "interleave", New: retry((*prog.Generator).Interleave)},
}

// A program costs more than most calls do, so one holds several tries of the call that matters.
const minTries, maxTries = 2, 8

type repeater func(*prog.Generator, *rand.Rand, *prog.Prog, int) *prog.Prog

func retry(repeat repeater) func(*strategy.Env) strategy.Strategy {
	return func(env *strategy.Env) strategy.Strategy {
		return strategy.Func(func(rnd *rand.Rand, area *schedule.Area) *strategy.Trial {
			e := area.Pick(rnd)
			if e == nil {
				return nil
			}
			p := e.Prog().Filter(func(call int) bool { return call <= e.Call })
			return &strategy.Trial{Prog: repeat(env.Generator, rnd, p, minTries+rnd.IntN(maxTries-minTries+1))}
		})
	}
}
