package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

func init() { register("", reproCommand) }

type reproFlags struct {
	fuzzFlags
	job   repro.Job
	again bool
	runs  int
}

// exitUndecided makes 'git bisect run' skip a commit.
const exitUndecided = 125

func reproCommand(a *app) *cobra.Command {
	var f reproFlags
	cmd := &cobra.Command{
		Use:   "repro CRASH|FILE",
		Short: "Reduce a crash, a program or a log to a reproducer, or try a reproducer on another kernel",
		Long: "Reduce a crash of the workdir, a program or a log to a small reproducer, and save it with the crash.\n" +
			"Given one that has been reproduced, run that instead, as on a patched --kernel. The exit status is then 0 if\n" +
			"the crash is gone, 1 if it is not, and 125 if that cannot be told, as 'git bisect run' wants.",
		Example: "  longtail repro planted_key\n  longtail repro syzkaller.log --descriptions ~/syzkaller\n  longtail repro planted_key --kernel ~/linux",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.repro(cmd.Context(), &f, cmd.Flags(), args[0]) },
	}
	flags := cmd.Flags()
	f.addReproFlags(flags)
	addWorkdirFlag(flags, &f.workdir)
	flags.StringVar(&f.configPath, "config", "", "a `file` of syz-manager or syzkaller-rust; flags override it")
	flags.IntVar(&f.job.Attempts, "attempts", 1, "times to go through the ways of running the programs")
	flags.DurationVar(&f.job.Budget, "budget", campaign.ReproBudget, "stop searching and minimising after this long")
	flags.BoolVar(&f.again, "again", false, "search anew, though there is a reproducer")
	flags.IntVar(&f.runs, "runs", 100, "the most runs of a reproducer; it stops once the answer is sure")
	return cmd
}

func (f *fuzzFlags) addReproFlags(flags *pflag.FlagSet) {
	f.feedback = "on"
	f.guest.addFlags(flags)
	f.spec.addFlags(flags)
	flags.IntVar(&f.guest.Procs, "procs", 0, "programs that a guest can run at once (default: 2 for each of its CPUs)")
}

// subject is what repro is given: a file's text, or a crash of the workdir.
type subject struct {
	name, text string
	saved      crash.Crash
}

func (f *reproFlags) findSubject(flags *pflag.FlagSet, arg string) (s subject, err error) {
	if info, statErr := os.Stat(arg); arg == "-" || statErr == nil && !info.IsDir() {
		s.name = arg
		s.text, err = readInput(arg, crash.MaxLogSize)
		return s, err
	}
	if s.saved, err = crash.NewStore(f.workdir).Find(arg); err != nil {
		return s, fmt.Errorf("%s is no file, and %w", arg, err)
	}
	if !f.again {
		s.name, s.text = s.saved.Path(crash.ReproFile), s.saved.Read(crash.ReproFile)
	}
	if f.configPath == "" {
		err = f.adoptSetup(flags, s.saved)
	}
	return s, err
}

func (a *app) repro(ctx context.Context, f *reproFlags, flags *pflag.FlagSet, arg string) (err error) {
	if f.job.Attempts < 1 || f.runs < 1 || f.job.Budget <= 0 {
		return usagef("--attempts, --runs and --budget must be above 0")
	}
	if err := f.settle(a, flags); err != nil {
		return err
	}
	s, err := f.findSubject(flags, arg)
	if err != nil {
		return err
	}
	isCheck := !f.again && (s.saved.Reproduced || repro.IsMeasured(s.text))
	if err = f.check(); err == nil {
		f.Target, err = a.loadTarget(f.spec)
	}
	var known repro.Reproducer
	switch {
	case err != nil:
	case s.text == "" && s.saved.Dir != "":
		f.job.History, err = repro.HistoryOf(f.Target, s.saved, 0)
	default:
		if known, f.job.History, err = repro.Read(f.Target, s.text); err != nil {
			err = fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if known.Title = cmp.Or(s.saved.Title, known.Title); isCheck {
		return a.verify(ctx, f, known, err)
	}
	if report := f.guest.Filter.Parse(s.text); report != nil {
		known.Title = report.Title
	}
	if f.job.Title = known.Title; err != nil {
		return err
	}
	return a.search(ctx, f)
}

type reproResult struct {
	Title      string   `json:"title"`
	Reproduced bool     `json:"reproduced"`
	Crashed    int      `json:"crashed"`
	Runs       int      `json:"runs"`
	Programs   int      `json:"programs"`
	Calls      []string `json:"calls"`
	Text       string   `json:"text"`
	// C is the path of the confirmed C form.
	C        string `json:"c"`
	CProblem string `json:"c_problem,omitempty"`
	// Unprivileged is as a crash's.
	Unprivileged string  `json:"unprivileged,omitempty"`
	Dir          string  `json:"dir"`
	Trials       int     `json:"trials"`
	Seconds      float64 `json:"seconds"`
}

func (a *app) showProgress(p repro.Progress) {
	a.log.Info(p.Stage, "trial", p.Trials, "programs", p.Programs, "calls", p.Calls)
}

func (a *app) search(ctx context.Context, f *reproFlags) error {
	if count := f.job.History.Unreadable; count > 0 {
		a.log.Warn("some programs do not fit the descriptions, and are left out; see --descriptions", "programs", count)
	}
	began := time.Now()
	f.guest.Setup, f.job.Progress = f.setup(), a.showProgress
	runner, err := a.startRunner(ctx, &f.guest)
	if err != nil {
		return err
	}
	defer runner.Close()
	found, saved, err := runner.Reproduce(ctx, crash.NewStore(f.workdir), f.job)
	if err == nil && saved.Dir != "" {
		_, err = queue.Of(f.workdir).Sync()
	}
	if err != nil {
		return err
	}
	result := reproResult{Title: found.Title, Calls: []string{}, Dir: saved.Dir, Trials: found.Trials, Seconds: time.Since(began).Seconds()}
	if found.Programs == nil {
		return cmp.Or(a.result(result, result.print), errReported)
	}
	result.Reproduced, result.Crashed, result.Runs, result.Programs = true, found.Crashed, found.Runs, len(found.Programs)
	result.Unprivileged = found.Unprivileged
	if result.Text, result.CProblem = found.Text(), found.CProblem; found.C != "" && saved.Dir != "" {
		result.C = saved.Path(crash.ReproCFile)
	}
	for _, p := range found.Programs {
		result.Calls = append(result.Calls, p.CallNames()...)
	}
	return a.result(result, result.print)
}

func (r reproResult) print(w io.Writer) {
	if !r.Reproduced {
		fmt.Fprintf(w, "%s did not show in %d trials. Check --kernel, or try more --attempts or --cpus 2.\n", cmp.Or(r.Title, "A crash"), r.Trials)
		return
	}
	fmt.Fprintf(w, "%s\nFound in %d trials and %.0f s. C form: %s\n", r.Text, r.Trials, r.Seconds, cmp.Or(r.C, "none; "+r.CProblem))
	fmt.Fprintf(w, "Unprivileged: %s\n", crash.ExplainUnprivileged(r.Unprivileged))
	if r.Dir != "" {
		fmt.Fprintf(w, "For a report to send: longtail crash report %.8s\n", crash.ID(r.Title))
	}
}

// verify turns every error, such as an earlier one or a kernel that does not boot, into "undecided".
func (a *app) verify(ctx context.Context, f *reproFlags, r repro.Reproducer, err error) error {
	var runner *campaign.Runner
	if err == nil {
		runner, err = a.startRunner(ctx, &f.guest)
	}
	if err != nil {
		return statusError{err, exitUndecided}
	}
	defer runner.Close()
	v, err := repro.Verify(ctx, runner, r, f.runs, func(v repro.Verification) { a.log.Info("running the reproducer", "run", v.Runs+1, "of", v.Needed) })
	if err == nil {
		err = a.result(v, func(w io.Writer) { fmt.Fprintf(w, "%s\n%s: %s\n", v.Title, v.Verdict, v.Reason) })
	}
	switch {
	case err != nil || v.Verdict == repro.Undecided:
		return statusError{cmp.Or(err, errReported), exitUndecided}
	case v.Verdict == repro.Crashes:
		return errReported
	}
	return nil
}
