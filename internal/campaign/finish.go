package campaign

import (
	"context"
	"errors"
	"slices"
	"time"

	"longtail/internal/crash"
	"longtail/internal/guests"
	"longtail/internal/repro"
)

// leastToFinish is enough for most crashes, under emulation.
const leastToFinish = 3 * time.Minute

// finish gives the crashes that still lack a reproducer up to half of the run's time again.
// Those that show on the way get their turn too.
func (r *reproducer) finish(ctx context.Context, launcher *guests.Launcher) error {
	c := r.campaign
	deadline := time.Now().Add(max(c.cfg.Duration/2, leastToFinish))
	tried := map[string]bool{}
	for time.Now().Before(deadline) {
		left := slices.DeleteFunc(c.Titles(), func(title string) bool { return tried[title] })
		if len(left) == 0 {
			break
		}
		tried[left[0]] = true
		if err := r.finishOne(ctx, launcher, left[0], time.Until(deadline)/time.Duration(len(left))); err != nil {
			return err
		}
	}
	_, err := c.crashes.queue.Sync()
	return err
}

func (r *reproducer) finishOne(
	ctx context.Context, launcher *guests.Launcher, title string, budget time.Duration,
) error {
	c := r.campaign
	saved, err := c.crashes.store.Get(crash.ID(title))
	if err != nil || saved.Settled() {
		return nil
	}
	history, err := repro.HistoryOf(c.cfg.Target, saved, 0)
	if err != nil {
		return nil
	}
	c.cfg.Log.Info("reproducing", "title", title)
	result, _, err := r.runnerFor(saved.ID, launcher, 0).Reproduce(ctx, c.crashes.store, repro.Job{
		Title: title, History: history, Attempts: 1, Budget: budget, Fuzzed: c.fuzzed(),
		Progress: func(repro.Progress) {}, OnCrash: c.crashes.noteTrial,
	})
	// A crash that the workdir has no room for is among the titles all the same.
	if err != nil && !errors.Is(err, crash.ErrTooMany) {
		return err
	}
	if result.C != "" {
		c.cfg.Log.Warn("reproduced", "title", title, "c", saved.Path(crash.ReproCFile))
	}
	return nil
}
