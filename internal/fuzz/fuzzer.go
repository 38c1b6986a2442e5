// Package fuzz joins the parts of the fuzzing loop: stages give programs, the schedule holds calls back,
// feedback finds what is new in a result, and triage puts that in the pool.
package fuzz

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/stats"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/fuzz/triage"
	"longtail/internal/prog"
)

// Config says what to fuzz and how.
type Config struct {
	*strategy.Env
	// Stages are asked for a program in their order. Each may also have any of the methods in hooks.go.
	Stages []strategy.Stage
	// Parallel serves the guests that have several CPUs, if there are any.
	Parallel strategy.Stage
	// Feedback is nil for Env.Signal.
	Feedback feedback.Feedback
	Seed     uint64
	// MaxExecs ends the run after so many programs; 0 means never.
	MaxExecs int64

	Store *corpus.Store
	// Kernel identifies the build that stored signal belongs to.
	Kernel string
	// NoPruning is as in pool.Config. NoImports leaves alone the programs of other kernels and machines.
	NoPruning, NoImports bool
	// NoRechecks leaves each program the edges that triage has given it.
	NoRechecks bool
	// OwnBlocks has Blocks start empty, whatever earlier runs have reached. The store keeps theirs too.
	OwnBlocks bool
	// Log may be nil.
	Log *slog.Logger
}

// Fuzzer is what all guests share. It is safe for concurrent use.
type Fuzzer struct {
	cfg  Config
	ctx  context.Context
	stop context.CancelCauseFunc
	jobs sync.WaitGroup

	pool      *pool.Pool
	triage    *triage.Triage
	rechecks  *triage.Rechecks
	hangs     *schedule.HangFilter
	crashes   *schedule.CrashFilter
	costs     *schedule.Costs
	counters  *stats.Counters
	observers []Observer
	earlier   earlierRuns

	// reruns holds the runs that triage waits for, and seeds those of programs from outside.
	reruns, seeds exec.Queue
	// issued counts the requests that have run or may yet, and finished those that have.
	issued, finished, sources atomic.Int64
}

// ErrMaxExecs is the cause with which a fuzzer stops after Config.MaxExecs programs.
var ErrMaxExecs = errors.New("the limit of executions is reached")

// New returns a fuzzer that carries on from what the store holds. It calls stop when it has run
// its last program or cannot go on. Ctx must end before Close is called.
func New(ctx context.Context, stop context.CancelCauseFunc, cfg Config) (*Fuzzer, error) {
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	cfg.Feedback = cmp.Or[feedback.Feedback](cfg.Feedback, cfg.Signal)
	f := &Fuzzer{cfg: cfg, ctx: ctx, stop: stop}
	saved, err := f.loadEarlierRuns()
	if err != nil {
		return nil, err
	}
	f.hangs = schedule.NewHangFilter(saved.Hangs, saved.Execs)
	f.crashes = schedule.NewCrashFilter(cfg.Target)
	f.costs = schedule.NewCosts(cfg.Target, cfg.Generator)
	f.counters = stats.New(cfg.Target, saved.Calls, cfg.strategies())
	f.observers = append(hooks[Observer](cfg.Stages), f.hangs, f.counters)
	f.rechecks = &triage.Rechecks{Signal: cfg.Signal, Disown: f.disown}
	listeners := append([]pool.Listener{cfg.Areas}, hooks[pool.Listener](cfg.Stages)...)
	if !cfg.NoRechecks {
		listeners = append(listeners, f.rechecks)
	}
	f.pool = pool.New(pool.Config{
		Target: cfg.Target, Enabled: cfg.Enabled, Store: cfg.Store, Kernel: cfg.Kernel,
		NoPruning: cfg.NoPruning, Log: cfg.Log,
		Listeners: listeners,
	})
	f.rechecks.Pool = f.pool
	f.triage = &triage.Triage{Signal: cfg.Signal, Pool: f.pool, Costs: f.costs}
	f.triage.Adopter, _ = cfg.Feedback.(triage.Adopter)
	for _, stage := range hooks[Annotator](cfg.Stages) {
		stage.Resume(saved.Calls)
	}
	return f, f.loadCorpus()
}

func (cfg Config) strategies() (names []string) {
	for _, stage := range append(slices.Clone(cfg.Stages), cfg.Parallel) {
		if stage != nil {
			names = append(names, stage.Strategies()...)
		}
	}
	return names
}

// Close waits for work in progress to end, and saves the statistics.
func (f *Fuzzer) Close() error {
	f.jobs.Wait()
	return f.Save()
}

// Blocks returns the keys of the blocks that any program has reached.
func (f *Fuzzer) Blocks() *cover.Set { return f.cfg.Signal.Blocks }

// NoteCrash learns from a program that has crashed the kernel in one of its calls or, with -1, in none.
func (f *Fuzzer) NoteCrash(title string, p *prog.Prog, call int) {
	if len(p.Calls) > 0 && f.crashes.Learn(title, p, call) {
		f.cfg.Areas.Favour(p, call)
	}
}

func (f *Fuzzer) disown(e *pool.Entry, edges []uint32) {
	f.jobs.Go(func() { f.stopAt(f.pool.Disown(e, edges)) })
}

func (f *Fuzzer) stopAt(err error) {
	if err != nil {
		f.stop(err)
	}
}
