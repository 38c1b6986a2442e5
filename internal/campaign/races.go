package campaign

import (
	"context"
	"maps"
	"strconv"
	"sync"
	"time"

	"longtail/internal/exec"
)

const (
	raceCPUs = 2
	// A turn is long beside the start of a guest. The first waits until there are programs worth racing.
	raceTurn, firstRaceAfter = time.Minute, 5 * time.Minute
)

// raceState is a run's account of its guests with several CPUs, which are booted when their first turn comes.
type raceState struct {
	// booting is apart from mu, which every summary takes. Guests is set under both.
	booting sync.Mutex
	mu      sync.Mutex
	guests  *launcher
	spent   time.Duration
	failed  bool
}

// bookRaceTurn reports whether racing has had less than its share, and counts a turn if so.
func (c *Campaign) bookRaceTurn() bool {
	run := c.started.Load()
	if run == nil || c.cfg.RaceShare == 0 || c.cfg.Task != nil || c.cfg.Aim != nil || run.elapsed() < c.cfg.raceDelay() {
		return false
	}
	r := &c.races
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failed || r.spent*100 > run.elapsed()*time.Duration(c.cfg.VMs*c.cfg.RaceShare) {
		return false
	}
	r.spent += raceTurn
	return true
}

func (c Config) raceDelay() time.Duration {
	if c.Guest.Lifetime > 0 {
		return c.Guest.Lifetime
	}
	return firstRaceAfter
}

// raceGuest starts a guest with several CPUs. It returns nil if the kernel does not boot with them.
func (c *Campaign) raceGuest(ctx context.Context, index int) (*launcher, exec.Executor) {
	r := &c.races
	r.booting.Lock()
	defer r.booting.Unlock()
	guests := r.guests
	var executor exec.Executor
	var err error
	if guests != nil {
		executor, err = guests.boot(ctx, index)
	} else {
		cfg := c.cfg.Guest
		cfg.CPUs, cfg.Accel, cfg.Setup = raceCPUs, c.started.Load().guests.Accel, maps.Clone(cfg.Setup)
		if cfg.Setup != nil {
			cfg.Setup["cpus"] = strconv.Itoa(raceCPUs)
		}
		guests, executor, err = launch(ctx, cfg, c.cfg.Log)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.guests = guests
	if err != nil {
		if ctx.Err() == nil {
			c.cfg.Log.Warn("a guest with two CPUs failed to boot, so the run goes on without them", "error", err)
		}
		r.failed = true
		return nil, nil
	}
	return r.guests, executor
}

// race gives one turn to a guest with several CPUs.
func (c *Campaign) race(ctx context.Context, index int) error {
	c.guests[index].enter("booting")
	guests, executor := c.raceGuest(ctx, index)
	if executor == nil {
		return nil
	}
	c.guests[index].enter("fuzzing")
	turn, endTurn := context.WithTimeout(ctx, min(raceTurn, guests.lifetime()))
	defer endTurn()
	began := time.Now()
	err := c.serveTurn(ctx, turn, guests, index, executor, c.started.Load().fuzzer.NewRaceSource())
	c.races.mu.Lock()
	defer c.races.mu.Unlock()
	c.races.spent += time.Since(began) - raceTurn
	return err
}

// guestsFor returns the launcher whose guests have as many CPUs as a crash's had.
func (c *Campaign) guestsFor(cpus int, usual *launcher) *launcher {
	c.races.mu.Lock()
	defer c.races.mu.Unlock()
	if c.races.guests != nil && cpus > usual.CPUs {
		return c.races.guests
	}
	return usual
}

func (r *raceState) seconds() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.spent.Seconds()
}

func (r *raceState) close() {
	if r.guests != nil {
		r.guests.close()
	}
}
