// Package judge runs a reproducer on a kernel, and says whether its crash is there.
package judge

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec/native"
	"longtail/internal/guests"
	"longtail/internal/kernel"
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
	check, err := s.CheckIn(ctx, runner, opts)
	if err != nil {
		return s.Undecided(err)
	}
	check.MostRuns = opts.MostRuns
	check.Weakening = s.Known.Weakening(s.Setup, opts.Guest.Setup)
	check.Progress = func(v repro.Verification) {
		opts.Log.Info("running the reproducer", "run", v.Runs+1, "of", v.Needed)
	}
	v, err := repro.Verify(ctx, runner, check)
	if err != nil {
		return s.Undecided(err)
	}
	if v.Outcome.Report != nil && check.IsForeign {
		if err := runner.Keep(crash.NewStore(opts.Workdir), v.Outcome, s.Text); err != nil {
			opts.Log.Warn("the crash could not be saved", "error", err)
		}
	}
	// Only a kernel that crashes can tell what the C form and an ordinary user can do.
	if v.Verdict == repro.Crashes && check.Weakening == "" && !s.IsFile && !check.IsForeign {
		if err := finishStages(ctx, runner, s.Saved, opts); err != nil {
			opts.Log.Warn("the reproducer's remaining stages could not be finished", "error", err)
		}
	}
	return v, nil
}

// CheckIn returns how to run a subject in a runner's guests.
func (s *Subject) CheckIn(ctx context.Context, runner *guests.Runner, opts Options) (repro.Check, error) {
	check := repro.CheckOf(s.Known, s.Saved)
	check.Setup = s.Setup
	check.IsForeign = s.IsForeign()
	if len(check.Stack) == 0 {
		check.Stack = repro.StackOf(check.Title, s.Report)
	}
	if len(check.Config) == 0 && s.Folder.Config != "" {
		check.Config, _ = kernel.ReadConfig(s.Folder.Config)
	}
	if !s.IsC {
		return check, nil
	}
	binary, err := native.CompileObserved(ctx, opts.Guest.Arch, s.Text)
	if err != nil {
		return check, fmt.Errorf("%s does not compile: %w", s.Name, err)
	}
	check.TryC = func(ctx context.Context, linger time.Duration) (repro.Outcome, string, error) {
		outcome, err := runner.TryBinary(ctx, binary, linger)
		return outcome, repro.Shortfall(outcome.Log, callNames(opts.Target)), err
	}
	return check, nil
}

func callNames(target *prog.Target) func(uint64) string {
	return func(number uint64) string {
		for _, call := range target.Syscalls {
			if call.NR == number && !call.Pseudo {
				return call.CallName
			}
		}
		return fmt.Sprint("system call ", number)
	}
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
