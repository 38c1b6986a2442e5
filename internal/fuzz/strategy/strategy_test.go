package strategy_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
)

// start returns one strategy, and an area that has one entry, which is kept for its last call.
func start(t *testing.T, kind strategy.Kind, text string) (strategy.Strategy, *schedule.Area) {
	env := fuzztest.Env(t)
	env.Features.Faults = true
	calls := env.Target.CallsIn(text)
	e := pool.NewEntry(env.Target, text, calls, corpus.Signal{Call: len(calls) - 1, Edges: []uint32{1}})
	env.Areas.Added(e)
	s, area := kind.New(env), env.Areas.Of(calls, e.Call)
	if follower, ok := s.(strategy.Follower); ok {
		follower.Follow(area, e)
	}
	return s, area
}

func named(name string) strategy.Kind {
	return strategy.All[slices.IndexFunc(strategy.All, func(kind strategy.Kind) bool { return kind.Name == name })]
}

const turns = "r0 = syz_open()\nsyz_turn(r0, 0x3)\nsyz_key(r0, 0x1234)\n"

func TestEveryStrategyGivesValidPrograms(t *testing.T) {
	for _, kind := range strategy.All {
		s, area := start(t, kind, turns)
		rnd, given := rand.New(rand.NewPCG(1, 0)), 0
		for range 100 {
			if trial := s.Next(rnd, area); trial != nil {
				given++
				if err := trial.Prog.Validate(); err != nil {
					t.Fatal(kind.Name, err)
				}
			}
		}
		// The toy kernel has no images and no USB.
		if (given == 0) != (kind.Share > 0) {
			t.Errorf("%s gave %d programs", kind.Name, given)
		}
	}
}

func TestHintsPutAnOperandInTheArgument(t *testing.T) {
	s, area := start(t, named("hints"), turns)
	rnd, kernel := rand.New(rand.NewPCG(1, 0)), fuzztest.NewKernel()
	for trial := s.Next(rnd, area); trial != nil; trial = s.Next(rnd, area) {
		if result := kernel.Run(&exec.Request{Prog: trial.Prog}); trial.Observe != nil {
			trial.Observe(result, nil)
		}
	}
	if !kernel.Seen[fuzztest.KeyBlock] {
		t.Error("the key was not found")
	}
}

func TestFaultsGoThroughEachAllocation(t *testing.T) {
	const allocations = 3
	s, area := start(t, named("faults"), "syz_open()\n")
	rnd := rand.New(rand.NewPCG(1, 0))
	var failed []int
	for trial := s.Next(rnd, area); trial != nil; trial = s.Next(rnd, area) {
		nth := trial.Prog.Calls[0].Props.FailNth
		failed = append(failed, nth)
		trial.Observe(&exec.Result{Calls: []exec.CallResult{{FaultInjected: nth <= allocations}}}, nil)
	}
	if !slices.Equal(failed, []int{1, 2, 3, 4}) {
		t.Error(failed)
	}
}

func TestAMixKeepsToItsShares(t *testing.T) {
	always := func(*strategy.Env) strategy.Strategy {
		return strategy.Func(func(*rand.Rand, *schedule.Area) *strategy.Trial { return &strategy.Trial{} })
	}
	never := func(*strategy.Env) strategy.Strategy {
		return strategy.Func(func(*rand.Rand, *schedule.Area) *strategy.Trial { return nil })
	}
	mix := strategy.NewMix(nil, []strategy.Kind{
		{Name: "idle", New: never}, {Name: "plain", New: always}, {Name: "fixed", New: always, Share: 0.7},
	})
	rnd, counts := rand.New(rand.NewPCG(1, 0)), map[string]int{}
	for range 1000 {
		counts[mix.Next(rnd, nil).Strategy]++
	}
	if counts["fixed"] < 650 || counts["fixed"] > 750 || counts["idle"] > 0 {
		t.Error(counts)
	}
}
