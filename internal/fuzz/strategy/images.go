package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// What the kernel reads from a disk holds more bugs than any argument, and the ordinary mutations seldom reach it.
const imageShare = 0.7

// newImages changes a stored image or, since each change makes a mount less likely, a sound one.
func newImages(env *Env) Strategy {
	return Func(func(rnd *rand.Rand, area *schedule.Area) *Trial {
		if len(area.Mounts) == 0 {
			return nil
		}
		var parent *prog.Prog
		if rnd.IntN(2) == 0 {
			if e := area.Pick(rnd); e != nil {
				parent = e.Prog()
			}
		}
		mount := area.Mounts[rnd.IntN(len(area.Mounts))]
		return &Trial{Prog: env.Generator.Corrupt(rnd, parent, mount)}
	})
}
