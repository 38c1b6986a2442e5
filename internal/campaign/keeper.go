package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
)

// One failed boot can be bad luck. This many in a row will not mend by themselves.
const maxFailedStarts = 3

const stopped = "stopped"

// keepGuest keeps one guest running until ctx ends, starting with executor if there is one.
func (c *Campaign) keepGuest(ctx context.Context, stop context.CancelCauseFunc, guests *launcher, index int, executor exec.Executor) {
	state := &c.guests[index]
	defer state.enter(stopped)
	for failures := 0; executor != nil || ctx.Err() == nil; executor = nil {
		var err error
		if executor == nil && c.mayReproduce(index) && c.reproductionIsDue() {
			state.enter("reproducing")
			if err := c.reproduceNext(ctx, guests, index); err != nil {
				stop(err)
			}
			continue
		}
		if executor == nil && c.bookRaceTurn() {
			if err := c.race(ctx, index); err != nil {
				stop(err)
			}
			continue
		}
		if executor == nil {
			state.enter("booting")
			executor, err = guests.boot(ctx, index)
		}
		switch {
		case err == nil:
			failures = 0
			state.enter("fuzzing")
			if err := c.serve(ctx, guests, index, executor); err != nil {
				stop(err)
			}
		case ctx.Err() != nil:
		case failures+1 < maxFailedStarts:
			failures++
			c.cfg.Log.Warn("a guest failed to boot; trying again", "error", err)
		default:
			stop(err)
		}
	}
}

// serve fuzzes in one guest until it goes down, is due to be renewed, or is wanted for reproducing.
func (c *Campaign) serve(ctx context.Context, guests *launcher, index int, executor exec.Executor) error {
	life, endLife := guests.untilRenewal(ctx)
	defer endLife()
	turn, endTurn := c.untilReproduction(life, index)
	defer endTurn()
	restarts := c.guests[index].losses()
	err := c.serveTurn(ctx, turn, guests, index, executor, nil)
	if c.guests[index].losses() == restarts && errors.Is(life.Err(), context.DeadlineExceeded) {
		c.renewals.Add(1)
	}
	return err
}

// serveTurn runs a guest until it goes down or its turn ends. A nil source stands for the probes, and then the fuzzer's usual one.
func (c *Campaign) serveTurn(ctx, turn context.Context, guests *launcher, index int, executor exec.Executor, source exec.Source) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if own, ok := executor.(*native.Executor); ok && c.warns.Load() {
		own.SurviveWarnings(func(loss *exec.Loss) bool { return c.tolerate(guests, loss) })
	}
	c.up.Add(1)
	loss := executor.Run(ctx, &guestSource{Campaign: c, executor: executor, fuzzer: source, state: &c.guests[index], turn: turn, stop: stop})
	c.up.Add(-1)
	if err := executor.Close(); err != nil || loss == nil {
		return err
	}
	c.restarts.Add(1)
	report := guests.diagnose(loss)
	c.guests[index].noteLoss(report.Title)
	saved, err := c.record(guests, report, loss)
	if err != nil {
		return err
	}
	if report.IsKernelFault() && saved.Title != "" {
		if c.seen.LoadOrStore(saved.Title, *report); c.cfg.MaxCrashes > 0 && len(c.Titles()) >= c.cfg.MaxCrashes {
			return errDone
		}
	}
	run := c.started.Load()
	if run == nil {
		if c.fruitless.Add(1) >= int64(maxFailedStarts*c.cfg.VMs) {
			return fmt.Errorf("guests keep going down before fuzzing can start, last with %q; see %s", report.Title, cmp.Or(saved.Dir, "the config's suppressions"))
		}
		return nil
	}
	if report.IsKernelFault() {
		c.learnFrom(run.fuzzer, report, loss, saved)
	}
	return nil
}

// Titles returns the titles of the crashes that this run has seen, new or not.
func (c *Campaign) Titles() (titles []string) {
	for title := range c.seen.Range {
		titles = append(titles, title.(string))
	}
	slices.Sort(titles)
	return titles
}

// Report returns the symbolised report with which this run first saw one of its Titles.
func (c *Campaign) Report(title string) string {
	first, _ := c.seen.Load(title)
	report := first.(crash.Report)
	c.started.Load().guests.symbolize(&report)
	return report.Text
}

// record saves a loss. One that the config suppresses has no Title, and one past the limit no Dir.
func (c *Campaign) record(guests *launcher, report *crash.Report, loss *exec.Loss) (saved crash.Crash, err error) {
	log := c.cfg.Log
	addTo := func(store *crash.Store) {
		err = c.Write(func() (err error) {
			saved, err = store.Add(report, logOf(loss), c.fuzzed())
			return err
		})
	}
	switch {
	case !report.IsKernelFault():
		if addTo(c.losses); errors.Is(err, crash.ErrTooMany) {
			err = nil
		}
		log.Warn("a guest was lost, through no fault of its kernel", "cause", report.Kind, "title", report.Title, "dir", saved.Dir)
		return saved, err
	case guests.suppresses(report, loss.Console):
		log.Info("suppressed crash", "title", report.Title)
		return saved, nil
	}
	switch addTo(c.crashes); {
	case errors.Is(err, crash.ErrTooMany):
		log.Error("a crash is counted, but not saved", "title", report.Title, "error", err)
		c.unsaved.add(report.Title)
		return crash.Crash{Title: report.Title}, nil
	case err != nil:
		return saved, err
	case saved.Count > 1:
		log.Info("known crash", "title", saved.Title, "count", saved.Count)
		return saved, nil
	}
	c.titles.Add(1)
	c.syncQueue()
	log.Warn("new crash", "title", saved.Title, "dir", saved.Dir)
	c.describers.Go(func() {
		if err := c.Write(func() error { return guests.describe(saved, *report) }); err != nil {
			log.Warn("a crash could not be described", "error", err)
		}
	})
	return saved, nil
}

// syncQueue only warns: fuzzing can go on without the queue.
func (c *Campaign) syncQueue() {
	if _, err := c.queue.Sync(); err != nil {
		c.cfg.Log.Warn("crashes cannot be queued for reproducing", "error", err)
	}
}
