package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// Many states lie two or three steps away, with nothing new in between. So these may follow a mutation.
var followUps = []prog.Mutation{
	prog.MutateInsert, prog.MutateArgs, prog.MutateRepeat, prog.MutateBurst, prog.MutateBurst,
}

// mutation returns the strategy that changes a stored program in one way.
func mutation(how prog.Mutation, about string) Kind {
	start := func(env *Env) Strategy {
		return Func(func(rnd *rand.Rand, area *schedule.Area) *Trial { return env.mutate(rnd, area, how) })
	}
	return Kind{Name: how.String(), About: about, New: start}
}

func (env *Env) mutate(rnd *rand.Rand, area *schedule.Area, how prog.Mutation) *Trial {
	parent := area.Pick(rnd)
	if parent == nil {
		return nil
	}
	var donor *prog.Prog
	if how == prog.MutateSplice {
		donor = env.donor(rnd, area, parent.Prog())
	}
	var further []prog.Mutation
	// Another change could come between the two calls that race.
	for how != prog.MutateRace && rnd.IntN(2) == 0 {
		further = append(further, followUps[rnd.IntN(len(followUps))])
	}
	return &Trial{Prog: env.Generator.Mutate(rnd, parent.Prog(), how, donor, further...)}
}

func (env *Env) donor(rnd *rand.Rand, area *schedule.Area, parent *prog.Prog) *prog.Prog {
	if other := env.Neighbour(rnd, area); rnd.IntN(2) == 0 && other.Len() > 0 {
		area = other
	}
	if e := area.Pick(rnd); e != nil {
		return e.Prog()
	}
	return parent
}
