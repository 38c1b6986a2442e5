package strategy

import (
	"math/rand/v2"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// Env is what a run's stages and strategies share.
type Env struct {
	Target    *prog.Target
	Enabled   []*prog.Syscall
	Features  exec.Features
	Generator *prog.Generator
	Areas     *schedule.Areas
	Signal    *feedback.Signal
	// Clock has the time of all stages.
	Clock *schedule.Clock

	// Neighbour returns an area whose programs may be spliced into those of another.
	Neighbour func(*rand.Rand, *schedule.Area) *schedule.Area
	// Relevant returns those of a call's comparisons that are worth following.
	Relevant func([]prog.Comparison) []prog.Comparison
}

// NewEnv returns the parts of a run that has found nothing. Globs gives the guest's files for each pattern.
func NewEnv(
	target *prog.Target, enabled []*prog.Syscall, globs map[string][]string, features exec.Features,
) (*Env, error) {
	generator, err := prog.NewGenerator(target, enabled, globs)
	if err != nil {
		return nil, err
	}
	areas := schedule.NewAreas(target, enabled, generator)
	return &Env{
		Target: target, Enabled: enabled, Features: features, Generator: generator,
		Areas: areas, Signal: feedback.NewSignal(features), Clock: &schedule.Clock{},
		Neighbour: func(rnd *rand.Rand, _ *schedule.Area) *schedule.Area { return areas.Any(rnd) },
		Relevant:  func(all []prog.Comparison) []prog.Comparison { return all },
	}, nil
}
