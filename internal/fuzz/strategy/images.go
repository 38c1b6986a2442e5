package strategy

import (
	"math/rand/v2"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// What the kernel reads from a disk holds more bugs than any argument, and the ordinary mutations seldom reach it.
const imageShare = 0.85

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
		trial := &Trial{Prog: env.Generator.Corrupt(rnd, parent, mount)}
		if env.Features.Comparisons && rnd.Float64() < traceShare(env, trial.Prog) {
			trial.Use = ForComparisons
		}
		trial.Observe = func(result *exec.Result, _ []feedback.Finding) {
			LearnFromImages(env.Generator, trial.Prog, result)
		}
		return trial
	})
}

// LearnFromImages tells a generator which of a program's images have mounted, and what was compared.
func LearnFromImages(generator *prog.Generator, p *prog.Prog, result *exec.Result) {
	for i, call := range result.Calls {
		if call.Finished {
			generator.NoteMount(p.Calls[i], call.Succeeded())
		}
	}
	if comparisons := distinctComparisons(result.Calls...); len(comparisons) > 0 {
		generator.NoteComparisons(p, comparisons)
	}
}

// Comparisons show which bytes matter, and waiting for a stored program's would take much of a short run.
// A traced mutant can crash the kernel as well as any. Later ones add what other calls read.
func traceShare(env *Env, p *prog.Prog) float64 {
	if env.Generator.KnowsComparisons(p) {
		return 0.05
	}
	return 0.75
}
