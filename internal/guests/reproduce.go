package guests

import (
	"cmp"
	"context"
	"time"

	"longtail/internal/crash"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// Reproduce searches for a reproducer, and saves each stage with its crash. Any crash that the store lacks
// is added, and job.OnCrash, if set, is told of all that are not suppressed. The crash that is returned has
// no Dir if the store does not hold it.
func (r *Runner) Reproduce(ctx context.Context, store *crash.Store, job repro.Job) (repro.Result, crash.Crash, error) {
	// The title that the job was given may be an older wording than its reports have.
	saved, _ := store.Get(crash.ID(job.Title))
	title, tell := job.Title, job.OnCrash
	var saveErr error
	job.OnCrash = func(outcome repro.Outcome) {
		title = cmp.Or(title, outcome.Report.Title)
		isWanted := outcome.Report.Matches(title)
		if isWanted && saved.Dir != "" || r.guests.Suppresses(outcome.Report, outcome.Log) {
			return
		}
		if tell != nil {
			tell(outcome)
		}
		stored, err := r.store(store, outcome, job.Fuzzed)
		saveErr = cmp.Or(saveErr, err)
		if isWanted && err == nil {
			saved = stored
		}
	}
	job.OnStage = func(result repro.Result) error {
		if saved.Dir == "" {
			return nil
		}
		return result.Save(saved)
	}
	job.Sandbox = r.guests.Sandbox
	job.Setup = r.guests.Setup
	job.Symbolize = r.guests.Symbolize
	if r.guests.Stock == nil {
		job.TryIn = r.tryIn
	}
	result, err := repro.Run(ctx, r, job)
	if err == nil && result.Programs == nil && saved.Dir != "" {
		err = result.SaveFailure(saved)
	}
	return result, saved, cmp.Or(err, saveErr)
}

// Keep saves the crash of someone else's reproducer, with that beside it under the name GivenFile.
func (r *Runner) Keep(store *crash.Store, outcome repro.Outcome, text string) error {
	saved, err := r.store(store, outcome, 0)
	if err != nil {
		return err
	}
	return saved.Write([2]string{crash.GivenFile, text})
}

// store adds a trial's crash, unless it is known.
func (r *Runner) store(store *crash.Store, outcome repro.Outcome, fuzzed time.Duration) (crash.Crash, error) {
	if known, err := store.Get(crash.ID(outcome.Report.Title)); err == nil {
		return known, nil
	}
	saved, err := store.Add(outcome.Report, outcome.Log, fuzzed)
	if err != nil {
		return saved, err
	}
	return saved, r.guests.Describe(saved, *outcome.Report)
}

// ReproduceEntry works on a crash of the queue. Each attempt starts from another of its logs.
func (r *Runner) ReproduceEntry(
	ctx context.Context, target *prog.Target, store *crash.Store, e queue.Entry, job repro.Job,
) (repro.Result, error) {
	saved, err := store.Get(e.Signature)
	if err == nil {
		job.Title = saved.Title
		job.History, err = repro.HistoryOf(target, saved, e.Attempts)
	}
	if err != nil {
		return repro.Result{}, err
	}
	result, _, err := r.Reproduce(ctx, store, job)
	return result, err
}
