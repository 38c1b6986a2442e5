package campaign

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/repro"
)

// roundsLimit ends a trial whose programs are too slow for all its rounds.
const roundsLimit = 20 * time.Second

// Try implements repro.Guests. It ends the guest, so that the next trial has a new one.
func (r *Runner) Try(ctx context.Context, recipe repro.Recipe, linger time.Duration) (repro.Outcome, error) {
	return r.tryIn(ctx, "", recipe, linger)
}

func (r *Runner) tryIn(ctx context.Context, sandbox string, recipe repro.Recipe, linger time.Duration) (repro.Outcome, error) {
	if err := r.revive(ctx); err != nil {
		return repro.Outcome{}, err
	}
	// Tolerant requests meet the network as earlier ones have left it, but share few procs.
	var round []exec.Request
	for _, p := range recipe.Programs {
		round = append(round, exec.Request{Prog: p, Tolerant: !recipe.Parallel, Fresh: true, Sandbox: sandbox})
	}
	batches := slices.Collect(slices.Chunk(round, 1))
	if recipe.Parallel {
		batches = [][]exec.Request{slices.Repeat(round, 2)}
	}
	for i, began := 0, time.Now(); i < recipe.Rounds && time.Since(began) < roundsLimit && r.guest.Err() == nil; i++ {
		for _, batch := range batches {
			r.runBatch(batch)
		}
	}
	select {
	case <-r.guest.Done():
	case <-time.After(linger):
	}
	return r.outcomeOf(r.stopGuest()), ctx.Err()
}

// runBatch waits until requests are done, or the guest is down.
func (r *Runner) runBatch(batch []exec.Request) {
	done := make(chan struct{}, len(batch))
	for _, request := range batch {
		request.Done = func(*exec.Result) { done <- struct{}{} }
		r.queue.Submit(&request)
	}
	for range batch {
		select {
		case <-done:
		case <-r.guest.Done():
		}
	}
}

// TryC implements repro.Guests.
func (r *Runner) TryC(ctx context.Context, source string, linger time.Duration) (repro.Outcome, error) {
	cfg := r.guests.Config
	if cfg.Image = ""; cfg.Kernel == "" || r.guests.OnHosts() {
		return repro.Outcome{}, fmt.Errorf("%w without a kernel to boot", repro.ErrNoC)
	}
	var loss *exec.Loss
	binary, err := native.CompileC(ctx, cfg.Arch, source)
	if err == nil {
		loss, err = native.RunReproducer(ctx, cfg, binary, linger, r.guests.Modules...)
	}
	if err != nil {
		return repro.Outcome{}, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", repro.ErrNoC, err))
	}
	return r.outcomeOf(loss), nil
}

func (r *Runner) outcomeOf(loss *exec.Loss) (outcome repro.Outcome) {
	if loss == nil {
		return outcome
	}
	outcome.Report, outcome.Log = r.guests.diagnose(loss), logOf(loss)
	for _, e := range loss.Recent {
		if e.InCall != nil {
			outcome.Culprit, outcome.Call = e.Prog, e.Call
		}
	}
	return outcome
}

// Reproduce searches for a reproducer, and saves it with its crash. Any crash that the store lacks
// is added. The crash that is returned has no Dir if the store does not hold it.
func (r *Runner) Reproduce(ctx context.Context, store *crash.Store, job repro.Job) (repro.Result, crash.Crash, error) {
	var saveErr error
	job.OnCrash = func(outcome repro.Outcome) {
		_, unknown := store.Get(crash.ID(outcome.Report.Title))
		if unknown == nil || r.guests.suppresses(outcome.Report, outcome.Log) {
			return
		}
		saved, err := store.Add(outcome.Report, outcome.Log, 0)
		if err == nil {
			err = r.guests.describe(saved, *outcome.Report)
		}
		saveErr = cmp.Or(saveErr, err)
	}
	if job.Sandbox = r.guests.Sandbox; r.guests.Stock == nil {
		job.TryIn = r.tryIn
	}
	result, err := repro.Run(ctx, r, job)
	saved, unknown := store.Get(crash.ID(result.Title))
	if err = cmp.Or(err, saveErr); err != nil || unknown != nil {
		return result, saved, err
	}
	if result.Programs != nil {
		r.guests.symbolize(result.Outcome.Report)
	}
	return result, saved, result.Save(saved)
}
