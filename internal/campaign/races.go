package campaign

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/guests"
)

const (
	raceCPUs = 2
	// A turn is long beside the start of a guest. The first waits until there are programs worth racing.
	raceTurn, firstRaceAfter = time.Minute, 5 * time.Minute
)

// racer gives a share of a run to guests with several CPUs, which are booted when their first turn comes.
type racer struct {
	campaign *Campaign
	booting  sync.Mutex
	launcher atomic.Pointer[guests.Launcher]
	failed   atomic.Bool

	mu    sync.Mutex
	spent time.Duration
}

func (cfg *Config) races() bool {
	return cfg.RaceShare > 0 && cfg.Task == nil && cfg.Aim == nil && cfg.Guest.CPUs < raceCPUs
}

// bookTurn reports whether racing has had less than its share, and counts a turn if so.
func (r *racer) bookTurn() bool {
	cfg, run := &r.campaign.cfg, r.campaign.started.Load()
	if run == nil || !cfg.races() || r.failed.Load() || run.elapsed() < cmp.Or(cfg.Guest.Lifetime, firstRaceAfter) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.spent > cfg.shareOf(run.elapsed(), cfg.RaceShare) {
		return false
	}
	r.spent += raceTurn
	return true
}

// takeTurn races in the place of a keeper's usual guest.
func (r *racer) takeTurn(ctx context.Context, k keeper) error {
	k.enter(booting)
	executor, err := r.start(ctx, k)
	if err != nil {
		if ctx.Err() == nil {
			r.campaign.cfg.Log.Warn("a guest with two CPUs failed to boot, so the run goes on without them",
				"error", err)
		}
		r.failed.Store(true)
		return nil
	}
	k.launcher = r.launcher.Load()
	turn, endTurn := context.WithTimeout(ctx, min(raceTurn, cmp.Or(k.launcher.TurnLimit(), raceTurn)))
	defer endTurn()
	began := time.Now()
	err = k.serve(ctx, turn, executor, r.campaign.Fuzzer().NewParallelSource())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spent += time.Since(began) - raceTurn
	return err
}

func (r *racer) start(ctx context.Context, k keeper) (exec.Executor, error) {
	r.booting.Lock()
	defer r.booting.Unlock()
	if launcher := r.launcher.Load(); launcher != nil {
		return launcher.Start(ctx, k.index)
	}
	cfg := r.campaign.cfg.Guest
	cfg.CPUs = raceCPUs
	cfg.Accel = k.launcher.Accel
	cfg.Setup = cfg.Setup.With("cpus", strconv.Itoa(raceCPUs))
	launcher, executor, err := guests.Launch(ctx, cfg, r.campaign.cfg.Log)
	r.launcher.Store(launcher)
	return executor, err
}

// launcherFor returns the one whose guests have as many CPUs as a crash's had.
func (r *racer) launcherFor(cpus int, usual *guests.Launcher) *guests.Launcher {
	if own := r.launcher.Load(); own != nil && cpus > usual.CPUs {
		return own
	}
	return usual
}

func (r *racer) seconds() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spent.Seconds()
}

func (r *racer) close() {
	if launcher := r.launcher.Load(); launcher != nil {
		launcher.Close()
	}
}
