// Package campaign wires guests, the fuzzer and a workdir into a run.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/aim"
	"longtail/internal/corpus"
	"longtail/internal/cover/codemap"
	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
	"longtail/internal/timeouts"
)

// Config describes a run.
type Config struct {
	Guest  GuestConfig
	VMs    int
	Target *prog.Target
	Calls  Selection
	// Duration counts from when fuzzing starts; it and MaxExecs are 0 for no limit.
	Duration time.Duration
	MaxExecs int64
	Seed     uint64
	Blind    bool
	Log      *slog.Logger

	// Plan lists the calls for the planner to work at, as far as the kernel has them.
	Plan []*prog.Syscall
	// Aim, if set, is the code to spend the time on. Likely lists calls that are known to lead there.
	Aim    *aim.Aim
	Likely []*prog.Syscall
	// OwnBlocks leaves earlier runs' coverage out of this one's.
	OwnBlocks bool
	// MaxCrashes ends the run once it has seen so many titles; 0 means never.
	MaxCrashes int
	// SeedDir, if set, is watched for seeds.
	SeedDir string
	// Helpers run beside the fuzzer until their context ends.
	Helpers []Task
	// Task, if set, takes the place of exploring, and the run ends when it returns.
	Task Task
	// CrashDir, if set, is the workdir in which crashes are saved.
	CrashDir string
	// ReproShare is the percentage of the guests, and of their time, that may go to reproducing crashes.
	ReproShare int
	// RaceShare is the percentage of the time that goes to guests with two CPUs.
	RaceShare int
	// SharedRepro leaves the choice of those crashes to a helper, which calls Campaign.Reproduce.
	SharedRepro bool
}

// Task is work that begins with the fuzzing. Its error ends the run.
type Task func(context.Context, *Campaign) error

// Campaign is a workdir that this process has claimed, and the run in it.
type Campaign struct {
	cfg             Config
	workdir         string
	store           *corpus.Store
	crashes, losses *crash.Store
	queue           queue.Queue
	timeouts        *timeouts.Store
	unlock          func()
	room            *disk.Room
	opened          time.Time
	errands         chan errand

	// probes holds the trials that come before fuzzing.
	probes exec.Queue
	// started is set once fuzzing begins, and never changes after.
	started atomic.Pointer[progress]
	earlier savedRun
	history []Sample
	guests  []guestState
	// seen holds the first report of each title in this run.
	seen   sync.Map
	repros reproState
	races  raceState
	// warns is set once the kernel has shown a warning that it can survive.
	warns      atomic.Bool
	describers sync.WaitGroup

	// inFlight counts the requests that guests hold. Once draining is set, they get no more.
	inFlight atomic.Int64
	draining atomic.Bool
	unsaved  unsavedCrashes

	up, restarts, renewals, survived, titles atomic.Int64
	verdicts                                 [len(verdictStates)]atomic.Int64
	// fruitless counts the guests in a row that went down before fuzzing began.
	fruitless atomic.Int64
}

type progress struct {
	fuzzer   *fuzz.Fuzzer
	guests   *launcher
	features exec.Features
	// setting names both the kernel and the enabled calls. Code is slow at first.
	kernel, setting string
	code            func() (*codemap.Map, error)
	began           time.Time
	cpuBefore       time.Duration
	ended           atomic.Pointer[time.Time]
}

// Open claims a workdir. Doing so first spares users a kernel build before a refusal.
// Until ctx ends, a write that finds the disk full waits for room.
func Open(ctx context.Context, workdir string, log *slog.Logger) (*Campaign, error) {
	store, unlock, err := corpus.OpenLocked(workdir)
	if err != nil {
		return nil, err
	}
	c := &Campaign{timeouts: timeouts.NewStore(workdir), unlock: unlock, repros: reproState{progress: map[int]repro.Progress{}}}
	c.workdir, _ = filepath.Abs(workdir)
	c.room, c.opened = disk.NewRoom(ctx, c.workdir, log), time.Now()
	c.keepCrashesIn(workdir)
	c.store = store
	c.store.Retry = c.Write
	known, err := c.crashes.List()
	c.titles.Store(int64(len(known)))
	if store.IsNew() && len(known) > 0 {
		log.Warn("the workdir has crashes but had no "+corpus.FileName+", so it starts with a new one", "dir", workdir)
	}
	if err = errors.Join(err, c.store.Load(runKey, &c.earlier), c.store.Load(historyKey, &c.history)); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.unsaved.counts = c.earlier.Unsaved
	return c, nil
}

func (c *Campaign) keepCrashesIn(workdir string) {
	c.crashes, c.losses, c.queue = crash.NewStore(workdir), crash.NewLossStore(workdir), queue.Of(workdir)
}

// Import adds programs to the corpus, to be tried when the run starts, and counts the new ones.
func (c *Campaign) Import(texts []string) (int, error) { return c.store.Import(texts) }

// Close gives up the workdir.
func (c *Campaign) Close() error {
	defer c.unlock()
	return c.store.Close()
}

var errDone = errors.New("the run is over")

// saveInterval bounds the statistics that a SIGKILL loses. Programs and crashes are saved at once.
const saveInterval = 5 * time.Second

// Run fuzzes until ctx ends or a limit is reached, neither of which is an error once fuzzing has begun.
func (c *Campaign) Run(parent context.Context, cfg Config) error {
	if c.cfg, c.guests = cfg, make([]guestState, max(cfg.VMs, 1)); cfg.CrashDir != "" {
		c.keepCrashesIn(cfg.CrashDir)
	} else if c.titles.Load() > 0 {
		_ = c.queue.ReleaseAll(fuzzWorker)
		c.syncQueue()
	}
	defer c.describers.Wait()
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	// The end of the run must end its waits too.
	c.room, c.errands = disk.NewRoom(ctx, c.workdir, cfg.Log), make(chan errand, len(c.guests))
	guests, first, err := launch(ctx, cfg.Guest, cfg.Log)
	if err != nil {
		return err
	}
	defer guests.close()
	defer c.races.close()
	var keepers sync.WaitGroup
	keepers.Go(c.room.Watch)
	keepers.Go(func() { c.keepGuest(ctx, stop, guests, 0, first) })
	for index := 1; index < cfg.VMs; index++ {
		keepers.Go(func() { c.keepGuest(ctx, stop, guests, index, nil) })
	}
	run, err := c.begin(ctx, stop, guests, first)
	if err != nil {
		stop(err)
		keepers.Wait()
		return context.Cause(ctx)
	}
	// By now, a 'repro-worker' has long finished any file that it had begun when the workdir was opened.
	c.Sweep()
	if err := errors.Join(c.store.KeepNewest(verdictKey, maxVerdicts), c.save()); err != nil {
		stop(err)
	}
	if cfg.Duration > 0 {
		defer time.AfterFunc(cfg.Duration, func() {
			c.drain(ctx)
			stop(errDone)
		}).Stop()
	}
	for _, task := range c.tasks() {
		keepers.Go(func() {
			if err := task(ctx, c); err != nil {
				stop(err)
			}
		})
	}
	for ticks := time.Tick(saveInterval); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-ticks:
			if err := errors.Join(run.fuzzer.Save(), c.save()); err != nil {
				stop(err)
			}
		}
	}
	run.ended.Store(new(time.Now()))
	keepers.Wait()
	if err = context.Cause(ctx); errors.Is(err, errDone) || errors.Is(err, fuzz.ErrMaxExecs) || parent.Err() != nil {
		err = nil
	}
	return errors.Join(err, run.fuzzer.Close(), c.save())
}

func (c *Campaign) tasks() []Task {
	tasks := slices.Clone(c.cfg.Helpers)
	if c.cfg.SeedDir != "" {
		tasks = append(tasks, func(ctx context.Context, c *Campaign) error { return c.watchSeeds(ctx) })
	}
	if c.cfg.Task != nil {
		tasks = append(tasks, func(ctx context.Context, c *Campaign) error { return cmp.Or(c.cfg.Task(ctx, c), errDone) })
	}
	return tasks
}

// begin finds out what the kernel has, and starts the fuzzer on that.
func (c *Campaign) begin(ctx context.Context, stop context.CancelCauseFunc, guests *launcher, first exec.Executor) (*progress, error) {
	cfg, features := &c.cfg, first.Features()
	if cfg.Guest.NoCover {
		features.Coverage, features.Comparisons = false, false
	}
	cfg.Log.Info("trying which calls the kernel has", "of", len(cfg.Calls.Enabled))
	globs, err := cfg.Calls.narrowTo(ctx, first, &c.probes, cfg.Target)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return nil, err
	}
	c.announce(features)
	if cfg.Aim != nil && !features.Coverage {
		return nil, errors.New("aiming at code needs KCOV's coverage; see 'longtail kernel check'")
	}
	identity, err := KernelIdentity(cfg.Guest.Kernel, features, cfg.Guest.Modules...)
	if err = cmp.Or(err, c.saveKernel(identity)); err != nil {
		return nil, err
	}
	fuzzer, err := fuzz.New(ctx, stop, fuzz.Config{
		Target: cfg.Target, Enabled: cfg.Calls.Enabled, Globs: globs, Features: features, USBTables: cfg.usbTables(),
		Blind: cfg.Blind, Seed: cfg.Seed, MaxExecs: cfg.MaxExecs, Store: c.store, Kernel: identity, Log: cfg.Log,
		NoExploring: cfg.Task != nil, Aim: cfg.fuzzAim(), OwnBlocks: cfg.OwnBlocks,
		Plan: slices.DeleteFunc(slices.Clone(cfg.Plan), func(call *prog.Syscall) bool { return cfg.Calls.WhyNot(call) != "" }),
	})
	if err != nil {
		return nil, err
	}
	if stats := fuzzer.Stats(); stats.Unusable > 0 {
		cfg.Log.Warn("some stored programs do not fit these descriptions and calls; they stay in the workdir, unused", "programs", stats.Unusable)
	}
	run := &progress{fuzzer: fuzzer, guests: guests, features: features, began: time.Now(), cpuBefore: cpuTime(hostUsage())}
	run.kernel, run.setting = identity, identity+"/"+corpus.Hash(strings.Join(cfg.Calls.Names(), " "))[:16]
	if run.code = sync.OnceValues(cfg.Guest.ReadCode); cfg.Aim != nil {
		run.code = func() (*codemap.Map, error) { return cfg.Aim.Code, nil }
	}
	c.started.Store(run)
	return run, nil
}

func (c *Campaign) announce(features exec.Features) {
	log := c.cfg.Log
	switch {
	case c.cfg.Guest.NoCover:
		log.Warn(`the config leaves coverage off, so only errnos guide the fuzzer; set "cover": true`)
	case !features.Coverage:
		log.Warn("the kernel gives no KCOV coverage, so only errnos guide the fuzzer; see 'longtail kernel check'")
	case !features.Comparisons:
		log.Warn("the kernel does not trace comparisons, so magic values stay hidden; see 'longtail kernel check'")
	}
	// A kernel whose options are not known gets no such advice.
	config, _ := kernel.ReadConfig(cmp.Or(c.cfg.Guest.Kernel, c.cfg.Guest.Vmlinux))
	for _, problem := range kernel.Check(config) {
		if problem.Detector && len(config) > 0 {
			log.Warn("the kernel lacks a detector", "option", problem.Option, "cost", problem.Cost)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.cfg.Calls.Disabled)) {
		log.Debug("call disabled", "call", name, "reason", c.cfg.Calls.Disabled[name])
	}
	log.Info("fuzzing", "calls", len(c.cfg.Calls.Enabled), "disabled", len(c.cfg.Calls.Disabled), "vms", c.cfg.VMs, "procs", c.cfg.Guest.Procs, "seed", c.cfg.Seed)
}
