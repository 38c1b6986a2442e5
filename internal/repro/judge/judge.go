// Package judge runs a reproducer on a kernel, and says whether its crash is there.
package judge

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"longtail/internal/crash"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// Options says how to run a subject.
type Options struct {
	// Guest has the set-up that is in force, which may differ from the subject's.
	Guest  guests.Config
	Target *prog.Target
	// Workdir holds the subject, unless that is a file.
	Workdir string
	// MostRuns bounds the runs. Budget is for the stages that the search for the reproducer has left undone.
	MostRuns int
	Budget   time.Duration
	Log      *slog.Logger
}

// Judge gives a verdict on a subject whose programs have been read. With an error, that is "undecided".
func Judge(ctx context.Context, s *Subject, opts Options) (repro.Verification, error) {
	if count := s.History.Unreadable; count > 0 {
		return s.Undecided(fmt.Errorf("%s: %d of its programs do not fit the descriptions; see --descriptions",
			s.Name, count))
	}
	runner, err := guests.NewRunner(ctx, opts.Guest, opts.Log)
	if err != nil {
		return s.Undecided(err)
	}
	defer runner.Close()
	check := repro.CheckOf(s.Known, s.Saved)
	check.Setup = s.Setup
	check.MostRuns = opts.MostRuns
	check.Weakening = s.Known.Weakening(s.Setup, opts.Guest.Setup)
	check.Progress = func(v repro.Verification) {
		opts.Log.Info("running the reproducer", "run", v.Runs+1, "of", v.Needed)
	}
	v, err := repro.Verify(ctx, runner, check)
	if err != nil {
		return s.Undecided(err)
	}
	// Only a kernel that crashes can tell what the C form and an ordinary user can do.
	if v.Verdict == repro.Crashes && check.Weakening == "" && !s.IsFile {
		if err := finishStages(ctx, runner, s.Saved, opts); err != nil {
			opts.Log.Warn("the reproducer's remaining stages could not be finished", "error", err)
		}
	}
	return v, nil
}

// Undecided returns an error with the verdict that goes with it.
func (s *Subject) Undecided(err error) (repro.Verification, error) {
	return repro.Verification{Title: s.Known.Title, Verdict: repro.Undecided, Reason: err.Error()}, err
}

// finishStages does what a search that was cut short has left undone.
func finishStages(ctx context.Context, runner *guests.Runner, c crash.Crash, opts Options) error {
	draft := repro.DraftOf(opts.Target, c)
	if draft == nil {
		return nil
	}
	job := repro.Job{
		Title: c.Title, History: repro.History{Draft: draft}, Budget: opts.Budget, Progress: LogProgress(opts.Log),
	}
	if _, _, err := runner.Reproduce(ctx, crash.NewStore(opts.Workdir), job); err != nil {
		return err
	}
	_, err := queue.Of(opts.Workdir).Sync()
	return err
}

// LogProgress returns a repro.Job's Progress that writes a line for each trial.
func LogProgress(log *slog.Logger) func(repro.Progress) {
	return func(p repro.Progress) { log.Info(p.Stage, "trial", p.Trials, "programs", p.Programs, "calls", p.Calls) }
}
