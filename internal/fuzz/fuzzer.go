// Package fuzz decides what to run next, and what a result is worth.
package fuzz

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/seed"
	"longtail/internal/usbid"
)

// Config says what to fuzz and how.
type Config struct {
	Target  *prog.Target
	Enabled []*prog.Syscall
	// Globs gives the guest's files for each glob pattern.
	Globs    map[string][]string
	Features exec.Features
	// USBTables holds the IDs that the kernel's drivers claim.
	USBTables []usbid.Table
	// Blind turns feedback off: coverage is measured, but every program is a new one.
	Blind bool
	// Plan lists the calls for the planner to work at. NoExploring leaves the guests to it and to seeds.
	Plan        []*prog.Syscall
	NoExploring bool
	// Aim may be nil. It needs an executor that gives traces.
	Aim *Aim
	// OwnBlocks has Blocks start empty, whatever earlier runs have reached. The store keeps theirs too.
	OwnBlocks bool
	Seed      uint64
	// MaxExecs ends the run after so many programs; 0 means never.
	MaxExecs int64

	Store *corpus.Store
	// Kernel identifies the kernel build that stored signals belong to.
	Kernel string
	// Log may be nil.
	Log *slog.Logger
}

// Fuzzer is the state that all guests share. It is safe for concurrent use.
type Fuzzer struct {
	cfg       Config
	generator *prog.Generator
	enabled   []bool
	planner   *seed.Planner
	// digests has those of the enabled calls.
	digests map[string]uint64

	ctx  context.Context
	stop context.CancelCauseFunc
	jobs sync.WaitGroup
	// urgent holds the runs that triage waits for. They go before anything new.
	urgent exec.Queue
	// seeds holds the runs of programs from outside, which take turns with all else.
	seeds exec.Queue

	// edges holds what has been seen and needs no triage; blocks is the coverage that users are told of.
	edges, blocks *cover.Set
	// kept holds the edges that a stored program reaches. Keeping orders the changes to the corpus.
	kept    *cover.Set
	keeping sync.Mutex
	// savedBlocks counts those that the store has.
	savedBlocks int
	// earlierBlocks holds those of earlier runs, if blocks does not.
	earlierBlocks []uint32
	// owed holds edges that came with new blocks, when triage had no time for them.
	owed            *cover.Set
	issued, sources atomic.Int64
	witnesses       witnesses

	mu     sync.Mutex
	areas  []*area
	areaOf map[string]*area
	sharing
	// focus is nil without an Aim.
	focus    *focus
	programs map[[sha1.Size]byte]bool
	// strikes counts the times that an edge has failed triage.
	strikes map[uint32]uint8
	// hinted counts the hints tried for each comparison and value.
	hinted map[[2]uint64]uint8
	calls  []callState
	hangs  Hangs
	// unchecked holds this run's entries that no new guest has run.
	unchecked []*entry
	// titles holds those of this run's crashes.
	titles map[string]bool
	totals totals
}

// ErrMaxExecs is the cause with which a fuzzer stops after Config.MaxExecs programs.
var ErrMaxExecs = errors.New("the limit of executions is reached")

// New returns a fuzzer that carries on from what the store holds. It calls stop when it has run
// its last program or cannot go on. Ctx must end before Close is called.
func New(ctx context.Context, stop context.CancelCauseFunc, cfg Config) (*Fuzzer, error) {
	generator, err := prog.NewGenerator(cfg.Target, cfg.Enabled, cfg.Globs)
	if err != nil {
		return nil, err
	}
	generator.SetUSBTables(cfg.USBTables)
	cfg.Log = cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))
	f := &Fuzzer{
		digests: prog.Digests(cfg.Enabled), kept: cover.NewSet(),
		cfg: cfg, generator: generator, ctx: ctx, stop: stop, hangs: Hangs{}, titles: map[string]bool{}, witnesses: newWitnesses(),
		enabled: make([]bool, len(cfg.Target.Syscalls)), calls: make([]callState, len(cfg.Target.Syscalls)),
		edges: cover.NewSet(), blocks: cover.NewSet(), owed: cover.NewSet(), areaOf: map[string]*area{},
		programs: map[[sha1.Size]byte]bool{}, strikes: map[uint32]uint8{}, hinted: map[[2]uint64]uint8{},
	}
	for _, call := range cfg.Enabled {
		f.enabled[call.ID] = true
		f.addToArea(call)
	}
	f.byArea, f.byStrategy = newBandit(len(f.areas), areaFloor), newBandit(int(vary), strategyFloor)
	for _, a := range f.areas {
		f.byArea.arms[a.index].weight = a.firstWeight()
	}
	if cfg.Aim != nil {
		f.focus = f.newFocus()
	}
	f.planner = seed.NewPlanner(seed.NewIndex(cfg.Target), generator, cfg.Plan, cfg.Features.Comparisons)
	if cfg.NoExploring {
		f.planner.Persist()
	}
	return f, f.resume()
}

// Close waits for work in progress to end, and saves the statistics.
func (f *Fuzzer) Close() error {
	f.jobs.Wait()
	return f.Save()
}

// Planner returns what is known of the ways to each call.
func (f *Fuzzer) Planner() *seed.Planner { return f.planner }

// Blocks returns the keys of the blocks that any program has reached.
func (f *Fuzzer) Blocks() *cover.Set { return f.blocks }

// source is one guest's view of the fuzzer, with random numbers of its own.
type source struct {
	*Fuzzer
	rnd *rand.Rand
	// seedsTurn alternates.
	seedsTurn bool
	// rechecks counts the first of the unchecked entries that are older than the guest.
	rechecks int
}

// NewSource returns a source of requests for one executor.
func (f *Fuzzer) NewSource() exec.Source { return f.newSource() }

func (f *Fuzzer) newSource() *source {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &source{Fuzzer: f, rechecks: len(f.unchecked), rnd: rand.New(rand.NewPCG(f.cfg.Seed, uint64(f.sources.Add(1))))}
}

// Next implements exec.Source.
func (s *source) Next() *exec.Request { return s.issue(s.choose) }

// issue counts a request, within the limit on executions.
func (s *source) issue(choose func() *exec.Request) *exec.Request {
	if issued := s.issued.Add(1); s.cfg.MaxExecs > 0 && issued > s.cfg.MaxExecs {
		s.issued.Add(-1)
		return nil
	}
	request := choose()
	if request == nil {
		s.issued.Add(-1)
		return nil
	}
	counted := *request
	counted.Done = func(result *exec.Result) {
		s.count(request.Prog, result)
		request.Done(result)
	}
	return &counted
}

func (s *source) choose() (request *exec.Request) {
	if request = s.recheck(); request != nil {
		return request
	}
	if s.seedsTurn = !s.seedsTurn; s.seedsTurn || s.cfg.NoExploring {
		request = s.seeds.Next()
	}
	if request == nil {
		request = s.urgent.Next()
	}
	if request == nil {
		request = s.plan()
	}
	if request == nil && !s.cfg.NoExploring {
		request = s.explore()
	}
	return request
}
