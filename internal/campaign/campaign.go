// Package campaign wires guests, the fuzzer and a workdir into a run.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/disk"
	"longtail/internal/exec"
	"longtail/internal/gcpace"
	"longtail/internal/guests"
	"longtail/internal/timeouts"
)

// Campaign is a workdir that this process has claimed, and the run in it.
type Campaign struct {
	cfg      Config
	workdir  string
	store    *corpus.Store
	timeouts *timeouts.Store
	unlock   func()
	room     *disk.Room
	opened   time.Time
	earlier  savedRun
	history  []Sample

	crashes *crashLog
	repros  *reproducer
	races   *racer
	guests  []guestState
	// probes holds the trials that come before fuzzing.
	probes exec.Queue
	// started is set once fuzzing begins, and never changes after.
	started atomic.Pointer[progress]

	// inFlight counts the requests that guests hold. Once draining is set, they get no more.
	inFlight atomic.Int64
	draining atomic.Bool

	up, restarts, renewals, survived atomic.Int64
	// fruitless counts the guests that went down before fuzzing began.
	fruitless atomic.Int64
}

// Open claims a workdir. Doing so first spares users a kernel build before a refusal.
// Until ctx ends, a write that finds the disk full waits for room.
func Open(ctx context.Context, workdir string, log *slog.Logger) (*Campaign, error) {
	store, unlock, err := corpus.OpenLocked(workdir)
	if err != nil {
		return nil, err
	}
	c := &Campaign{store: store, timeouts: timeouts.NewStore(workdir), unlock: unlock, opened: time.Now()}
	c.workdir, _ = filepath.Abs(workdir)
	c.room = disk.NewRoom(ctx, c.workdir, log)
	c.crashes = newCrashLog(workdir, c.Write, log)
	c.repros = &reproducer{campaign: c}
	c.races = &racer{campaign: c}
	store.Retry = c.Write
	known, err := c.crashes.store.List()
	c.crashes.stored.Store(int64(len(known)))
	if store.IsNew() && len(known) > 0 {
		log.Warn("the workdir has crashes but had no "+corpus.FileName+", so it starts with a new one", "dir", workdir)
	}
	err = errors.Join(err, store.Load(runKey, &c.earlier), store.Load(historyKey, &c.history))
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.crashes.unsaved.counts = c.earlier.Unsaved
	return c, nil
}

// Workdir returns its absolute path.
func (c *Campaign) Workdir() string { return c.workdir }

// Import adds programs to the corpus, to be tried when the run starts, and counts the new ones.
func (c *Campaign) Import(texts []string) (int, error) { return c.store.Import(texts) }

// Close gives up the workdir.
func (c *Campaign) Close() error {
	defer c.unlock()
	return c.store.Close()
}

// Run fuzzes until ctx ends or a limit is reached, neither of which is an error once fuzzing has begun.
func (c *Campaign) Run(ctx context.Context, cfg Config) error {
	gcpace.Start()
	c.cfg = cfg.withDefaults()
	c.guests = make([]guestState, c.cfg.VMs)
	c.repros.assigned = make(chan assignment, c.cfg.VMs)
	c.crashes.begin(cfg.CrashDir, cfg.Log)
	defer c.crashes.describers.Wait()
	stopWatching := sync.OnceFunc(c.cfg.Watch(c.Summary))
	defer stopWatching()
	launcher, first, err := guests.Launch(ctx, c.cfg.Guest, cfg.Log)
	if err != nil {
		return err
	}
	defer launcher.Close()
	defer c.races.close()
	err = c.fuzz(ctx, launcher, first)
	stopWatching()
	if err != nil || ctx.Err() != nil || !cfg.FinishRepro || cfg.ReproShare == 0 {
		return err
	}
	return c.repros.finish(ctx, launcher)
}

// saveInterval bounds the statistics that a SIGKILL loses. Programs and crashes are saved at once.
const saveInterval = 5 * time.Second

func (c *Campaign) fuzz(parent context.Context, launcher *guests.Launcher, first exec.Executor) error {
	ctx, stop := context.WithCancelCause(parent)
	defer stop(nil)
	// The end of the run must end its waits too.
	c.room = disk.NewRoom(ctx, c.workdir, c.cfg.Log)
	var workers sync.WaitGroup
	start := func(work func() error) {
		workers.Go(func() {
			if err := work(); err != nil {
				stop(err)
			}
		})
	}
	workers.Go(c.room.Watch)
	start(func() error { return c.keeper(launcher, 0).keep(ctx, first) })
	for index := 1; index < c.cfg.VMs; index++ {
		start(func() error { return c.keeper(launcher, index).keep(ctx, nil) })
	}
	run, err := c.begin(ctx, stop, launcher, first)
	if err != nil {
		stop(err)
		workers.Wait()
		return context.Cause(ctx)
	}
	// By now, a 'repro-worker' has long finished any file that it had begun when the workdir was opened.
	c.Sweep()
	if err := errors.Join(run.seeds.Trim(), c.save()); err != nil {
		stop(err)
	}
	for _, task := range c.cfg.tasks() {
		start(func() error { return task(ctx, c) })
	}
	<-ctx.Done()
	end, err := endOf(parent, ctx)
	run.ended.Store(end)
	workers.Wait()
	return errors.Join(err, run.fuzzer.Close(), c.save())
}

func (cfg Config) tasks() []Task {
	tasks := append(slices.Clone(cfg.Helpers), keepSaving)
	if cfg.Duration > 0 {
		tasks = append(tasks, endInTime)
	}
	if cfg.SeedDir != "" {
		tasks = append(tasks, func(ctx context.Context, c *Campaign) error { return c.Seeds().Watch(ctx, cfg.SeedDir) })
	}
	if cfg.Task != nil {
		tasks = append(tasks, func(ctx context.Context, c *Campaign) error {
			return cmp.Or[error](cfg.Task(ctx, c), errDone)
		})
	}
	return tasks
}

func keepSaving(ctx context.Context, c *Campaign) error {
	ticks := time.Tick(saveInterval)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		if err := errors.Join(c.Fuzzer().Save(), c.save()); err != nil {
			return err
		}
	}
}

// endInTime stops the flow of programs, and waits for those in flight. One of them may have hung the kernel,
// and is then waited for until its guest is lost.
func endInTime(ctx context.Context, c *Campaign) error {
	select {
	case <-ctx.Done():
	case <-time.After(c.cfg.Duration):
	}
	c.draining.Store(true)
	for c.inFlight.Load() > 0 && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	return errTimeIsUp
}
