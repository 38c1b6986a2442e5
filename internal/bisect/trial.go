package bisect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/git"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
)

// errUnfit marks what is wrong with one commit, and not with the host.
var errUnfit = errors.New("it cannot be tested")

// test builds a commit, runs the reproducer until it has crashed or been run so often, and saves the result.
func (b *bisection) test(ctx context.Context, commit string, crashes, runs int) (Test, error) {
	t := Test{Commit: commit, Result: Clean}
	b.Log.Info("testing", "commit", commit[:12], "subject", b.subjectOf(ctx, commit))
	err := b.try(ctx, &t, crashes, runs)
	switch {
	case ctx.Err() != nil || err != nil && !errors.Is(err, errUnfit):
		return t, cmp.Or(ctx.Err(), err)
	case t.Crashes > 0:
		t.Result = Crashed
	case err != nil:
		t = Test{Commit: commit, Result: Skipped, Reason: diag.Printable(err.Error())}
	}
	b.Log.Info(t.Result, "commit", commit[:12], "crashes", t.Crashes, "runs", t.Runs, "error", err)
	b.journal.Tests = append(b.journal.Tests, t)
	text, _ := json.MarshalIndent(b.journal, "", "  ")
	return t, disk.WriteFile(b.path, text)
}

func (b *bisection) subjectOf(ctx context.Context, commit string) string {
	subject, _ := git.Line(ctx, b.Tree, "log", "-1", "--format=%s", commit)
	return diag.Printable(subject)
}

func unfit(reason any) error { return fmt.Errorf("%w: %.400s", errUnfit, fmt.Sprint(reason)) }

func (b *bisection) boot(ctx context.Context, commit string) (*guests.Runner, guests.Config, error) {
	var guest guests.Config
	if err := b.checkout.moveTo(ctx, commit); err != nil {
		return nil, guest, err
	}
	build := b.Build
	build.Source = b.checkout.dir
	built, err := kernel.Build(ctx, build)
	if err == nil {
		guest, err = b.Guest(ctx, built.Image)
	}
	if failure, ok := errors.AsType[*kernel.MakeError](err); ok && failure.IsOfSource() {
		err = unfit(failure)
	}
	if err != nil {
		return nil, guest, err
	}
	runner, err := guests.NewRunner(ctx, guest, slog.New(slog.DiscardHandler))
	if errors.Is(err, guests.ErrNoBoot) {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		err = unfit(reason)
	}
	return runner, guest, err
}

// try takes a run for clean however far it has come: code that is not there yet has no bug.
func (b *bisection) try(ctx context.Context, t *Test, crashes, runs int) error {
	runner, guest, err := b.boot(ctx, t.Commit)
	if err != nil {
		return err
	}
	defer runner.Close()
	check, err := b.subject.CheckIn(ctx, runner, judge.Options{Guest: guest, Target: b.Target})
	if err != nil {
		return err
	}
	check.Title = b.journal.Title
	if reason := runner.Kernel().Blindness(check.Reproducer, guest.CPUs); reason != "" {
		return unfit(reason)
	}
	// Another crash that comes first would hide this one. One that comes now and then only costs its runs.
	const mostOthersAhead = 3
	for others := 0; t.Crashes < crashes && t.Runs < runs; {
		report, err := b.run(ctx, runner, check)
		switch {
		case err != nil:
			return err
		case report == nil:
			t.Runs++
		case report.Matches(b.journal.Title):
			t.Runs++
			t.Crashes++
		case others+1 >= t.Runs+mostOthersAhead:
			return unfit("it has another crash: " + report.Title)
		default:
			others++
		}
	}
	return nil
}

// run takes the first crash of a reproducer that has no title for the one in question.
func (b *bisection) run(ctx context.Context, runner *guests.Runner, check repro.Check) (*crash.Report, error) {
	runner.Expect(b.journal.Title)
	var outcome repro.Outcome
	var err error
	if linger := repro.Linger(b.journal.Title, runner); check.TryC != nil {
		outcome, _, err = check.TryC(ctx, linger)
	} else {
		outcome, err = runner.Try(ctx, check.Recipe, linger)
	}
	if report := outcome.Report; report != nil && report.IsKernelFault() {
		b.journal.Title = cmp.Or(b.journal.Title, report.Title)
	}
	return outcome.Report, err
}
