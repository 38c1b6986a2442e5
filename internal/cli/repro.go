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
	"longtail/internal/guests"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
	"longtail/internal/repro/queue"
)

func init() { register("", reproCommand) }

type reproFlags struct {
	subjectFlags
	job   repro.Job
	again bool
	runs  int
}

func reproCommand(a *app) *cobra.Command {
	var f reproFlags
	cmd := &cobra.Command{
		Use:   "repro CRASH|FILE|FOLDER",
		Short: "Reduce a crash, a program or a log to a reproducer, or try a reproducer on another kernel",
		Long: "Reduce a crash of the workdir, a program or a log to a small reproducer, and save it with the crash.\n" +
			"Given a reproducer, run that instead: a crash's own, a C file, a repro.syz or a folder of syzbot's downloads.\n" +
			"The exit status is then 0 if " +
			"the crash is gone, 1 if it is not, and 125 if that cannot be told, as 'git bisect run' wants.",
		Example: "  longtail repro planted_key\n  longtail repro syzkaller.log --descriptions ~/syzkaller\n" +
			"  longtail repro planted_key --kernel ~/linux\n  longtail repro ~/Downloads/syzbot-bug",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.repro(cmd.Context(), &f, cmd.Flags(), args[0])
		},
	}
	flags := cmd.Flags()
	f.addFlags(flags)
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

func (a *app) repro(ctx context.Context, f *reproFlags, flags *pflag.FlagSet, arg string) error {
	if f.job.Attempts < 1 || f.runs < 1 || f.job.Budget <= 0 {
		return diag.Usagef("--attempts, --runs and --budget must be above 0")
	}
	s, err := a.findSubject(ctx, &f.subjectFlags, flags, arg)
	if err != nil {
		return err
	}
	if !f.again && s.IsReproducer() {
		return a.printVerdict(a.verify(ctx, f, flags, s))
	}
	if f.again && !s.IsFile && !s.IsForeign() {
		s.Name = ""
		s.Text = ""
	}
	if s.IsC {
		return diag.Usagef("a reproducer in C can be run, but not made smaller; give its repro.syz")
	}
	if err := a.adoptSubject(&f.subjectFlags, flags, s, false); err != nil {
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
	guest, err := a.guestFor(ctx, &f.subjectFlags)
	if err != nil {
		return err
	}
	runner, err := guests.NewRunner(ctx, guest, a.log)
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
