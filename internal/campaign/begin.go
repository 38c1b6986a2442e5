package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/aim"
	"longtail/internal/corpus"
	"longtail/internal/cover/codemap"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
)

// progress is a run that has begun to fuzz.
type progress struct {
	fuzzer   *fuzz.Fuzzer
	seeds    *intake.Intake
	guests   *guests.Launcher
	features exec.Features
	// aim is nil for a run that has none.
	aim    *aim.Stage
	kernel string
	// code is slow at first.
	code      func() (*codemap.Map, error)
	began     time.Time
	cpuBefore time.Duration
	ended     atomic.Pointer[End]
	// warns is set once the kernel has shown a warning that it can survive.
	warns atomic.Bool
}

// begin finds out what the kernel has, and starts the fuzzer on that.
func (c *Campaign) begin(
	ctx context.Context, stop context.CancelCauseFunc, launcher *guests.Launcher, first exec.Executor,
) (*progress, error) {
	cfg := &c.cfg
	env, err := cfg.probe(ctx, launcher, first, &c.probes)
	if err != nil {
		return nil, err
	}
	run := &progress{guests: launcher, features: env.Features, code: sync.OnceValues(cfg.Guest.ReadCode)}
	run.kernel, err = guests.KernelIdentity(cfg.Guest.Kernel, env.Features, cfg.Guest.Modules...)
	if err := cmp.Or(err, c.saveKernel(run.kernel)); err != nil {
		return nil, err
	}
	planner := seed.NewStage(env, cfg.plannedCalls())
	loop := fuzz.Config{
		Env: env, Seed: cfg.Seed, MaxExecs: cfg.MaxExecs, Store: c.store, Kernel: run.kernel,
		OwnBlocks: cfg.OwnBlocks, Log: cfg.Log,
	}
	run.aim = cfg.addStages(&loop, planner)
	run.fuzzer, err = fuzz.New(ctx, stop, loop)
	if err != nil {
		return nil, err
	}
	run.seeds = &intake.Intake{
		Fuzzer: run.fuzzer, Planner: planner.Planner, Target: cfg.Target, Calls: cfg.Calls, Store: c.store,
		Log:     cfg.Log,
		Setting: run.kernel + "/" + corpus.Hash(strings.Join(cfg.Calls.Names(), " "))[:16],
	}
	if cfg.Aim != nil {
		run.code = func() (*codemap.Map, error) { return cfg.Aim.Code, nil }
	}
	run.began = time.Now()
	run.cpuBefore = cpuTime(hostUsage())
	c.started.Store(run)
	return run, nil
}

// addStages says what kind of run this is. It returns the stage of the aim, if there is one.
func (cfg *Config) addStages(loop *fuzz.Config, planner *seed.Stage) (aimed *aim.Stage) {
	loop.Stages = []strategy.Stage{planner}
	loop.NoPruning = cfg.Task != nil || cfg.Aim != nil
	// The machines of a fleet could not follow each other's losses of edges.
	loop.NoRechecks = loop.NoPruning || cfg.InFleet
	loop.NoImports = cfg.Blind
	explorer := strategy.NewExplorer(loop.Env)
	if cfg.Aim != nil {
		aimed = aim.NewStage(cfg.Aim, loop.Env, aim.Options{
			Likely: cfg.Likely, Sketch: planner.Sketch, Unfocused: explorer.Clock, OnlyWatch: cfg.Task != nil,
		})
		planner.Share = seed.AimedShare
		planner.Wanted = aimed.OnTheWay
		planner.Feedback = aimed.Near()
		loop.Feedback = aimed
		loop.Stages = append(loop.Stages, aimed)
	}
	switch {
	case cfg.Task != nil:
		planner.RunAlone()
	case cfg.Blind:
		loop.Stages = append(loop.Stages, strategy.Blind{Env: loop.Env})
	default:
		loop.Stages = append(loop.Stages, explorer)
	}
	if cfg.races() {
		loop.Parallel = strategy.Parallel{Env: loop.Env}
	}
	return aimed
}

func (cfg *Config) plannedCalls() []*prog.Syscall {
	if cfg.PlanAll && !cfg.Blind {
		return cfg.Calls.Enabled
	}
	return slices.DeleteFunc(slices.Clone(cfg.Plan), func(call *prog.Syscall) bool {
		return cfg.Calls.WhyNot(call) != ""
	})
}

// probe narrows the calls to those that the kernel has.
func (cfg *Config) probe(
	ctx context.Context, launcher *guests.Launcher, first exec.Executor, queue *exec.Queue,
) (*strategy.Env, error) {
	features := first.Features()
	if cfg.Guest.NoCover {
		features.Coverage = false
		features.Comparisons = false
	}
	cfg.Log.Info("trying which calls the kernel has", "of", len(cfg.Calls.Enabled))
	globs, err := cfg.Calls.NarrowTo(ctx, first, queue, cfg.Target)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	if err := cfg.checkLikely(); err != nil {
		return nil, err
	}
	cfg.announce(features)
	if cfg.Aim != nil && !features.Coverage {
		return nil, errors.New("aiming at code needs KCOV's coverage; see 'longtail kernel check'")
	}
	env, err := strategy.NewEnv(cfg.Target, cfg.Calls.Enabled, globs, features)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(env.Enabled, func(call *prog.Syscall) bool { return call.CallName == prog.USBConnect }) {
		env.Generator.SetUSBTables(launcher.USBTables())
	}
	return env, nil
}

// checkLikely fails if the guest has none of the calls that lead to the aim. The run would fuzz other code.
func (cfg *Config) checkLikely() error {
	var reasons, later []string
	for _, call := range cfg.Likely {
		reason, disabled := cfg.Calls.Disabled[call.Name]
		if !disabled {
			return nil
		}
		if len(cfg.Target.Needs(call)) == 0 {
			reasons = append(reasons, call.Name+": "+reason)
		} else {
			later = append(later, call.Name+": "+reason)
		}
	}
	if reasons == nil {
		reasons = later[:min(len(later), 1)]
	}
	if len(cfg.Likely) == 0 {
		return nil
	}
	return fmt.Errorf("none of the driver's calls works in the guest (%s); if its device has another path, "+
		"correct that in %s", strings.Join(reasons, "; "), cfg.Likely[0].Path)
}

func (cfg *Config) announce(features exec.Features) {
	log := cfg.Log
	switch {
	case cfg.Guest.NoCover:
		log.Warn(`the config leaves coverage off, so only errnos guide the fuzzer; set "cover": true`)
	case !features.Coverage:
		log.Warn("the kernel gives no KCOV coverage, so only errnos guide the fuzzer; see 'longtail kernel check'")
	case !features.Comparisons:
		log.Warn("the kernel does not trace comparisons, so magic values stay hidden; see 'longtail kernel check'")
	}
	// A kernel whose options are not known gets no such advice.
	config, _ := kernel.ReadConfig(cmp.Or(cfg.Guest.Kernel, cfg.Guest.Vmlinux))
	for _, problem := range kernel.Check(config) {
		if problem.Detector && len(config) > 0 {
			log.Warn("the kernel lacks a detector", "option", problem.Option, "cost", problem.Cost)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Calls.Disabled)) {
		log.Debug("call disabled", "call", name, "reason", cfg.Calls.Disabled[name])
	}
	log.Info("fuzzing", "calls", len(cfg.Calls.Enabled), "disabled", len(cfg.Calls.Disabled),
		"vms", cfg.VMs, "procs", cfg.Guest.Procs, "seed", cfg.Seed)
}
