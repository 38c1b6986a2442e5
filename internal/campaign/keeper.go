package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/guests"
)

// keeper keeps one of a run's guests at work.
type keeper struct {
	campaign *Campaign
	launcher *guests.Launcher
	index    int
	state    *guestState
}

func (c *Campaign) keeper(launcher *guests.Launcher, index int) keeper {
	return keeper{c, launcher, index, &c.guests[index]}
}

// One failed boot can be bad luck. This many in a row will not mend by themselves.
const maxFailedStarts = 3

func (k keeper) enter(activity string) { k.state.enter(activity, k.campaign.started.Load().elapsed()) }

// keep goes on until ctx ends. It starts with an executor, if it is given one.
func (k keeper) keep(ctx context.Context, first exec.Executor) (err error) {
	c := k.campaign
	defer k.enter(stopped)
	if first != nil {
		err = k.fuzz(ctx, first)
	}
	for err == nil && ctx.Err() == nil {
		switch {
		case c.repros.isDue(k.index):
			k.enter(reproducing)
			err = c.repros.workOnNext(ctx, k.launcher, k.index)
		case c.races.bookTurn():
			err = c.races.takeTurn(ctx, k)
		default:
			err = k.startAndFuzz(ctx)
		}
	}
	return err
}

func (k keeper) startAndFuzz(ctx context.Context) error {
	k.enter(booting)
	for failures := 1; ; failures++ {
		executor, err := k.launcher.Start(ctx, k.index)
		if err == nil {
			return k.fuzz(ctx, executor)
		}
		if ctx.Err() != nil || failures == maxFailedStarts {
			return err
		}
		k.campaign.cfg.Log.Warn("a guest failed to boot; trying again", "error", err)
	}
}

// fuzz uses a guest until it goes down, is due to be renewed, or is wanted for reproducing.
func (k keeper) fuzz(ctx context.Context, executor exec.Executor) error {
	life := ctx
	if limit := k.launcher.TurnLimit(); limit > 0 {
		var endLife context.CancelFunc
		life, endLife = context.WithTimeout(ctx, limit)
		defer endLife()
	}
	turn, endTurn := k.campaign.repros.untilDue(life, k.index)
	defer endTurn()
	losses := k.state.snapshot().Restarts
	err := k.serve(ctx, turn, executor, nil)
	if k.state.snapshot().Restarts == losses && errors.Is(life.Err(), context.DeadlineExceeded) {
		k.campaign.renewals.Add(1)
	}
	return err
}

// serve runs a guest until it goes down or its turn ends. A nil source stands for the probes, and then the
// fuzzer's usual one.
func (k keeper) serve(ctx, turn context.Context, executor exec.Executor, source exec.Source) error {
	c := k.campaign
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	run := c.started.Load()
	if own, ok := executor.(*native.Executor); ok && run != nil && run.warns.Load() {
		own.SurviveWarnings(k.tolerate)
	}
	guests.ForFuzzing(executor, c.crashes.knownNoise())
	if source == nil {
		k.enter(fuzzing)
	} else {
		k.enter(racing)
	}
	c.up.Add(1)
	loss := executor.Run(ctx,
		&guestSource{campaign: c, executor: executor, fuzzer: source, state: k.state, turn: turn, stop: stop})
	c.up.Add(-1)
	if err := executor.Close(); err != nil || loss == nil {
		return err
	}
	return k.noteLoss(loss)
}

func (k keeper) noteLoss(loss *exec.Loss) error {
	c := k.campaign
	c.restarts.Add(1)
	report := k.launcher.Diagnose(loss)
	k.state.noteLoss(report.Title)
	saved, err := c.crashes.record(k.launcher, report, loss, c.fuzzed())
	if err != nil {
		return err
	}
	if c.cfg.MaxCrashes > 0 && len(c.Titles()) >= c.cfg.MaxCrashes {
		return errMaxCrashes
	}
	run := c.started.Load()
	if run == nil && c.fruitless.Add(1) >= int64(maxFailedStarts*c.cfg.VMs) {
		return fmt.Errorf("guests keep going down before fuzzing can start, last with %q; see %s",
			report.Title, cmp.Or(saved.Dir, "the config's suppressions"))
	}
	if run != nil && report.IsKernelFault() {
		run.learnFrom(&c.cfg, report, loss, saved)
	}
	return nil
}

// tolerate counts a report that a guest has outlived, if it is known and does no harm. A new one costs
// its guest, so that what comes after it is not taken for a bug of its own.
func (k keeper) tolerate(loss *exec.Loss) bool {
	c := k.campaign
	report := k.launcher.Diagnose(loss)
	if !c.crashes.hasSeen(report.Title) || !report.IsHarmless() {
		return false
	}
	saved, err := c.crashes.record(k.launcher, report, loss, c.fuzzed())
	if err != nil {
		return false
	}
	c.survived.Add(1)
	c.started.Load().learnFrom(&c.cfg, report, loss, saved)
	return true
}
