package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"longtail/descriptions"
	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/repro/queue"
)

func init() {
	register("", smokeCommand)
	register("", smokeSuiteCommand)
}

const smokeExecs = 32

// smokeSummary has syzkaller-rust's fields, and then longtail's own. A smoke run reproduces nothing,
// so all that it finds waits in the queue.
type smokeSummary struct {
	Workdir        string `json:"workdir"`
	MaxExecs       int64  `json:"max_execs"`
	Descriptions   string `json:"descriptions"`
	CorpusPrograms int    `json:"corpus_programs"`
	CorpusSignals  int    `json:"corpus_signals"`
	Artifacts      int    `json:"artifacts_total"`
	Crashes        int    `json:"artifacts_crashes"`
	Timeouts       int    `json:"artifacts_timeouts"`
	Skipped        int    `json:"artifacts_skipped"`
	Queued         int    `json:"repro_queue_total"`
	Claimable      int    `json:"repro_queue_claimable"`
	Leased         int    `json:"repro_queue_leased"`
	BackedOff      int    `json:"repro_queue_backed_off"`
	Failed         int    `json:"repro_queue_failed"`
	TimedOut       int    `json:"repro_queue_timed_out"`
	Succeeded      int    `json:"repro_queue_succeeded"`

	Execs          int64 `json:"execs"`
	Coverage       int   `json:"coverage"`
	CallsEnabled   int   `json:"calls_enabled"`
	CallsSucceeded int   `json:"calls_succeeded"`
}

const smokeHelp = "\nCONFIG is a file of syz-manager or syzkaller-rust, and MAX_EXECS is 32 by default. A TARGET is as --descriptions takes it.\n" +
	"Each target has a workdir of its own, which is emptied first. The exit status is 1 if no call of a target succeeds."

func smokeCommand(a *app) *cobra.Command {
	var f fuzzFlags
	cmd := &cobra.Command{
		Use:   "smoke [CONFIG] [MAX_EXECS] [TARGET]",
		Short: "Run a few programs to check a set-up",
		Long:  "Run a few programs to check a set-up. The target is the config's, or else the subset core." + smokeHelp,
		Args:  cobra.MaximumNArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := f.settleSmoke(a, cmd, args)
			if err != nil {
				return err
			}
			if len(targets) > 1 {
				return diag.Usagef("smoke takes one target; smoke-suite takes several")
			}
			f.spec = specOf(cmp.Or(f.spec.Descriptions, "core"), "").withArgs(targets)
			summary, err := a.smoke(cmd.Context(), f, "smoke", "run")
			if summary != nil {
				err = errors.Join(err, a.printJSON(summary))
			}
			return err
		},
	}
	f.addFlags(cmd.Flags())
	return cmd
}

func smokeSuiteCommand(a *app) *cobra.Command {
	var f fuzzFlags
	cmd := &cobra.Command{
		Use:   "smoke-suite [CONFIG] [MAX_EXECS] [TARGET...]",
		Short: "Run smoke for each of several targets",
		Long: "Run smoke for each of several targets, by default these subsets: " +
			strings.Join(descriptions.SmokeSuite(), ", ") + "." + smokeHelp,
		RunE: func(cmd *cobra.Command, args []string) error {
			targets, err := f.settleSmoke(a, cmd, args)
			if err != nil {
				return err
			}
			if len(targets) == 0 {
				targets = descriptions.SmokeSuite()
			}
			runs := []*smokeSummary{}
			for _, f.spec.Descriptions = range targets {
				summary, problem := a.smoke(cmd.Context(), f, "smoke-suite", "target")
				if summary == nil {
					return errors.Join(err, problem)
				}
				runs = append(runs, summary)
				err = errors.Join(err, problem)
			}
			return errors.Join(err,
				a.printJSON(map[string]any{"base_workdir": f.workdir, "max_execs": f.MaxExecs, "runs": runs}))
		},
	}
	f.addFlags(cmd.Flags())
	return cmd
}

// isConfig tells an optional first argument from a number or a target.
func isConfig(arg string) bool {
	_, notNumber := strconv.Atoi(arg)
	info, err := os.Stat(arg)
	return notNumber != nil && descriptions.Subset(arg) == nil && !strings.HasPrefix(arg, "builtin") &&
		!strings.HasPrefix(arg, "bundle:") &&
		filepath.Ext(arg) != ".txt" && (err != nil || !info.IsDir())
}

// settleSmoke takes the config and the number of programs from args, and returns the targets.
func (f *fuzzFlags) settleSmoke(a *app, cmd *cobra.Command, args []string) ([]string, error) {
	if len(args) > 0 && isConfig(args[0]) {
		f.configPath = args[0]
		args = args[1:]
	}
	if err := f.settle(a, cmd.Flags()); err != nil {
		return nil, err
	}
	f.MaxExecs = smokeExecs
	f.VMs = max(f.VMs, 1)
	if len(args) > 0 {
		if execs, err := strconv.ParseInt(args[0], 10, 64); err == nil {
			f.MaxExecs = execs
			args = args[1:]
		}
	}
	if f.MaxExecs < 1 {
		return nil, errors.New("max_execs must be greater than 0")
	}
	// A config's lists of calls belong to its own descriptions.
	if len(args) > 0 || cmd.Name() == "smoke-suite" {
		f.enable = nil
		f.disable = nil
	}
	return args, nil
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// smoke fuzzes one target in a clean workdir. It returns a summary if the run took place.
func (a *app) smoke(ctx context.Context, f fuzzFlags, command, noun string) (*smokeSummary, error) {
	label := f.spec.label()
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(label), "-"), "-")
	f.workdir = filepath.Join(f.workdir, command, cmp.Or(slug[max(len(slug)-200, 0):], "target"))
	// A mistake must not cost the last run's results, nor may a run that is still going.
	_, err := f.spec.Compile()
	err = errors.Join(err, f.check())
	if err != nil {
		return nil, err
	}
	unlock, err := corpus.Lock(f.workdir)
	if err != nil {
		return nil, err
	}
	err = os.RemoveAll(f.workdir)
	unlock()
	if err != nil {
		return nil, err
	}
	out := a.stdout
	if a.json {
		out = a.stderr
	}
	fmt.Fprintf(out, "Starting %s %s: max_execs=%d descriptions=%s workdir=%s\n", command, noun, f.MaxExecs,
		label, f.workdir)
	run, err := a.fuzz(ctx, &f)
	err = cmp.Or(err, ctx.Err())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", label, err)
	}
	synced, err := queue.Of(f.workdir).Sync()
	s := &smokeSummary{
		Workdir: f.workdir, MaxExecs: f.MaxExecs, Descriptions: label, CorpusPrograms: run.Corpus,
		CorpusSignals: run.CorpusEdges,
		Artifacts:     synced.Total, Crashes: synced.Crashes, Timeouts: synced.Timeouts, Skipped: synced.Skipped,
		Execs: run.Execs, Coverage: run.Coverage, CallsEnabled: run.CallsEnabled, CallsSucceeded: run.CallsSucceeded,
	}
	s.Queued = s.Artifacts
	s.Claimable = s.Artifacts
	if s.CallsSucceeded == 0 {
		err = fmt.Errorf("%s: no call succeeded; 'longtail calls --workdir %s' says more", label, f.workdir)
	}
	return s, err
}
