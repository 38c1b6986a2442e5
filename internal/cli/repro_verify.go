package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"longtail/internal/repro"
	"longtail/internal/repro/judge"
)

// exitUndecided makes 'git bisect run' skip a commit.
const exitUndecided = 125

// verify turns every error, such as a kernel that does not boot, into "undecided".
func (a *app) verify(
	ctx context.Context, f *reproFlags, flags *pflag.FlagSet, s *judge.Subject,
) (repro.Verification, error) {
	if err := a.adoptSubject(&f.subjectFlags, flags, s, true); err != nil {
		return s.Undecided(err)
	}
	guest, err := a.guestFor(ctx, &f.subjectFlags)
	if err != nil {
		return s.Undecided(err)
	}
	return judge.Judge(ctx, s, judge.Options{
		Guest: guest, Target: f.Target, Workdir: f.workdir, MostRuns: f.runs, Budget: f.job.Budget, Log: a.log,
	})
}

func (a *app) printVerdict(v repro.Verification, err error) error {
	if err != nil && !a.json {
		return statusError{err, exitUndecided}
	}
	err = cmp.Or(err, a.result(v, func(w io.Writer) {
		fmt.Fprintln(w, strings.TrimSpace(v.Title+"\n"+v.Verdict+": "+v.Reason))
	}))
	switch {
	case err != nil || v.Verdict == repro.Undecided:
		return statusError{cmp.Or(err, errReported), exitUndecided}
	case v.Verdict == repro.Crashes:
		return errReported
	}
	return nil
}
