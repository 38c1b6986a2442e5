package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// leastToFinish is enough for most crashes, under emulation.
const leastToFinish = 3 * time.Minute

// finishReproducing gives the crashes that still lack a reproducer up to half of the run's time again.
// Those that show on the way get their turn too.
func (a *app) finishReproducing(ctx context.Context, f *fuzzFlags, run *campaign.Campaign) error {
	store, deadline := crash.NewStore(f.workdir), time.Now().Add(max(f.Duration/2, leastToFinish))
	var runner *campaign.Runner
	tried := map[string]bool{}
	for time.Now().Before(deadline) {
		left := slices.DeleteFunc(run.Titles(), func(title string) bool { return tried[title] })
		if len(left) == 0 {
			break
		}
		title := left[0]
		tried[title] = true
		saved, err := store.Get(crash.ID(title))
		if err != nil || saved.Settled() {
			continue
		}
		history, err := repro.HistoryOf(f.Target, saved, 0)
		if err != nil {
			continue
		}
		a.log.Info("reproducing", "title", title)
		if runner == nil {
			runner, err = campaign.NewRunner(ctx, f.Guest, a.log)
			if err != nil {
				return err
			}
			defer runner.Close()
		}
		result, _, err := runner.Reproduce(ctx, store, repro.Job{
			Title: title, History: history, Attempts: 1, Budget: time.Until(deadline) / time.Duration(len(left)),
			Progress: func(repro.Progress) {}, OnCrash: run.NoteCrash,
		})
		// A crash that the workdir has no room for is among the titles all the same.
		if err != nil && !errors.Is(err, crash.ErrTooMany) {
			return err
		}
		if result.C != "" {
			a.log.Warn("reproduced", "title", title, "c", saved.Path(crash.ReproCFile))
		}
	}
	_, err := queue.Of(f.workdir).Sync()
	return err
}
