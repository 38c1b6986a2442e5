package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
	"longtail/internal/repro/queue"
)

func init() { register("", reproCommand) }

type reproFlags struct {
	fuzzFlags
	job   repro.Job
	again bool
	runs  int
}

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
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.repro(cmd.Context(), &f, cmd.Flags(), args[0])
		},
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

// adoptSubject sets the flags that the user has left open as the subject's header and its crash say, and
// then reads its programs.
func (a *app) adoptSubject(f *reproFlags, flags *pflag.FlagSet, s *judge.Subject, isCheck bool) (err error) {
	if err := s.ReadSetup(); err != nil {
		return err
	}
	setup := s.Setup
	if isCheck && setup["cpus"] == "" {
		// An older header does not say how many CPUs it needs, and two do for most.
		setup = setup.With("cpus", "2")
	}
	if err := f.adoptSetup(flags, setup); err != nil {
		return fmt.Errorf("%s: %w", cmp.Or(s.Name, s.Saved.Dir), err)
	}
	a.warnUnhonoured(s.Known)
	if err := f.check(); err != nil {
		return err
	}
	f.guest.Setup = f.setup()
	f.Target, err = a.loadTarget(f.spec)
	if err != nil {
		return err
	}
	return s.ReadPrograms(f.Target)
}

func (a *app) warnUnhonoured(r repro.Reproducer) {
	if len(r.Unhonoured) > 0 {
		a.log.Warn("these options of the reproducer have no effect, so it may not crash", "options", r.Unhonoured)
	}
}

func (a *app) repro(ctx context.Context, f *reproFlags, flags *pflag.FlagSet, arg string) error {
	if f.job.Attempts < 1 || f.runs < 1 || f.job.Budget <= 0 {
		return diag.Usagef("--attempts, --runs and --budget must be above 0")
	}
	if err := f.settle(a, flags); err != nil {
		return err
	}
	s, err := judge.Find(arg, f.workdir)
	if err != nil {
		return err
	}
	if !f.again && s.IsReproducer() {
		return a.printVerdict(a.verify(ctx, f, flags, s))
	}
	if f.again && !s.IsFile {
		s.Name = ""
		s.Text = ""
	}
	if err := a.adoptSubject(f, flags, s, false); err != nil {
		return err
	}
	f.job.History = s.History
	if f.again && !s.IsFile {
		f.job.History.Draft = nil
	}
	f.job.Title = s.Known.Title
	if report := f.guest.Filter.ParsePasted(s.Text); report != nil {
		f.job.Title = report.Title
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

func (a *app) search(ctx context.Context, f *reproFlags) error {
	if count := f.job.History.Unreadable; count > 0 {
		a.log.Warn("some programs do not fit the descriptions, and are left out; see --descriptions", "programs", count)
	}
	began := time.Now()
	f.job.Progress = judge.LogProgress(a.log)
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
	result := reproResult{
		Title: found.Title, Calls: []string{}, Dir: saved.Dir, Trials: found.Trials,
		Seconds: time.Since(began).Seconds(),
	}
	if found.Programs == nil {
		return cmp.Or(a.result(result, result.print), errReported)
	}
	result.Reproduced = true
	result.Crashed = found.Crashed
	result.Runs = found.Runs
	result.Programs = len(found.Programs)
	result.Unprivileged = found.Unprivileged
	result.Text = found.Text()
	result.CProblem = found.CProblem
	if found.C != "" && saved.Dir != "" {
		result.C = saved.Path(crash.ReproCFile)
	}
	for _, p := range found.Programs {
		result.Calls = append(result.Calls, p.CallNames()...)
	}
	return a.result(result, result.print)
}

func (r reproResult) print(w io.Writer) {
	if !r.Reproduced {
		fmt.Fprintf(w, "%s did not show in %d trials. Check --kernel, or try more --attempts or --cpus 2.\n",
			cmp.Or(r.Title, "A crash"), r.Trials)
		return
	}
	fmt.Fprintf(w, "%s\nFound in %d trials and %.0f s. C form: %s\n", r.Text, r.Trials, r.Seconds,
		cmp.Or(r.C, "none; "+r.CProblem))
	fmt.Fprintf(w, "Unprivileged: %s\n", crash.ExplainUnprivileged(r.Unprivileged))
	if r.Dir != "" {
		fmt.Fprintf(w, "For a report to send: longtail crash report %.8s\n", filepath.Base(r.Dir))
	}
}
