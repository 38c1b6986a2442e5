package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// exitUndecided makes 'git bisect run' skip a commit.
const exitUndecided = 125

// verify turns every error, such as an earlier one or a kernel that does not boot, into "undecided".
func (a *app) verify(ctx context.Context, f *reproFlags, s subject, err error) error {
	v := repro.Verification{Title: s.known.Title}
	if err == nil {
		v, err = a.runReproducer(ctx, f, s)
	}
	if err != nil {
		v.Title, v.Verdict, v.Reason = s.known.Title, repro.Undecided, err.Error()
		if !a.json {
			return statusError{err, exitUndecided}
		}
	}
	err = cmp.Or(err, a.result(v, func(w io.Writer) { fmt.Fprintf(w, "%s\n%s: %s\n", v.Title, v.Verdict, v.Reason) }))
	switch {
	case err != nil || v.Verdict == repro.Undecided:
		return statusError{cmp.Or(err, errReported), exitUndecided}
	case v.Verdict == repro.Crashes:
		return errReported
	}
	return nil
}

func (a *app) runReproducer(ctx context.Context, f *reproFlags, s subject) (v repro.Verification, err error) {
	if count := f.job.History.Unreadable; count > 0 {
		return v, fmt.Errorf("%s: %d of its programs do not fit the descriptions; see --descriptions", s.name, count)
	}
	f.guest.Setup = f.setup()
	runner, err := a.startRunner(ctx, &f.guest)
	if err != nil {
		return v, err
	}
	defer runner.Close()
	check := repro.CheckOf(s.known, s.saved)
	check.Setup, check.MostRuns = s.setup, f.runs
	check.Weakening = s.known.Weakening(s.setup, f.setup())
	check.Progress = func(v repro.Verification) { a.log.Info("running the reproducer", "run", v.Runs+1, "of", v.Needed) }
	v, err = repro.Verify(ctx, runner, check)
	// Only a kernel that crashes can tell what the C form and an ordinary user can do.
	if err == nil && v.Verdict == repro.Crashes && check.Weakening == "" && !s.isFile {
		if err := a.finishStages(ctx, f, runner, s.saved); err != nil {
			a.log.Warn("the reproducer's remaining stages could not be finished", "error", err)
		}
	}
	return v, err
}

// finishStages does what a search that was cut short has left undone.
func (a *app) finishStages(ctx context.Context, f *reproFlags, runner *campaign.Runner, c crash.Crash) error {
	draft := repro.DraftOf(f.Target, c)
	if draft == nil {
		return nil
	}
	job := repro.Job{Title: c.Title, History: repro.History{Draft: draft}, Budget: f.job.Budget, Progress: a.showProgress}
	if _, _, err := runner.Reproduce(ctx, crash.NewStore(f.workdir), job); err != nil {
		return err
	}
	_, err := queue.Of(f.workdir).Sync()
	return err
}
