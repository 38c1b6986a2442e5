package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/calls"
	"longtail/internal/campaign"
	"longtail/internal/diag"
	"longtail/internal/exec/native"
	"longtail/internal/hub"
	"longtail/internal/module"
	"longtail/internal/patch"
	"longtail/internal/seed/intake"
)

func init() { register("", fuzzCommand) }

type fuzzFlags struct {
	campaign.Config
	guest                 guestFlags
	spec                  targetSpec
	workdir, feedback     string
	enable, disable       []string
	configPath, generated string
	// isOwnKernel is set if the user has named the kernel.
	isOwnKernel bool
	// kept is a corpus to start from.
	kept    string
	seeding seedingFlags
	aim     aimFlags
	fleet   fleetFlags
	hub     hub.Config
}

// Two procs keep a CPU busy while one of them waits for the kernel.
const defaultProcsPerCPU = 2

const maxVMs = 1024

func fuzzCommand(a *app) *cobra.Command {
	var f fuzzFlags
	cmd := &cobra.Command{
		Use:   "fuzz",
		Short: "Fuzz a kernel until Ctrl-C or a limit",
		Example: "  longtail fuzz\n  longtail fuzz --kernel linux/arch/x86/boot/bzImage --duration 1h\n" +
			"  longtail fuzz --enable 'socket$unix,sendmsg$unix*,recv*' --workdir unix\n" +
			"  longtail fuzz --focus net/unix,do_mq_timedsend\n  longtail fuzz --patch fix.diff\n  longtail fuzz --module ./mydriver",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.runFuzzCommand(cmd, &f) },
	}
	f.addAllFlags(cmd.Flags())
	cmd.Flags().StringSliceVar(&f.fleet.servers, "fleet", nil, "join the fleet that has these `servers`")
	f.fleet.addFlags(cmd.Flags(), "fleet-")
	return cmd
}

func (a *app) runFuzzCommand(cmd *cobra.Command, f *fuzzFlags) error {
	if err := f.settle(a, cmd.Flags()); err != nil {
		return err
	}
	if f.hub.Interval < time.Second {
		return diag.Usagef("--hub-interval must be at least 1s")
	}
	leave, err := a.joinFleet(f)
	if err != nil {
		return err
	}
	defer leave()
	f.SeedDir = cmp.Or(f.SeedDir, filepath.Join(f.workdir, intake.DirName))
	result, err := a.fuzz(cmd.Context(), f)
	return a.conclude(f.workdir, result, err)
}

func (f *fuzzFlags) addAllFlags(flags *pflag.FlagSet) {
	f.addFlags(flags)
	f.spec.addFlags(flags)
	flags.StringVar(&f.configPath, "config", "", "a `file` of syz-manager or syzkaller-rust; flags override it")
	flags.StringVar(&f.kept, "corpus", "",
		"start from the programs at this `path`, which is only read: a workdir, a corpus.db or a directory")
	flags.DurationVar(&f.Duration, "duration", 0, "stop after fuzzing this long, such as 10m")
	flags.Int64Var(&f.MaxExecs, "max-execs", 0, "stop after this many programs")
	f.addCallFlags(flags)
	flags.IntVar(&f.MaxCrashes, "max-crashes", 0, "stop after this many different crashes, and reproduce them")
	f.aim.addFlags(flags)
	f.seeding.addFlags(flags)
	flags.StringVar(&f.SeedDir, "seeds", "",
		"the `directory` to watch for seeds (default: generated_seeds in the workdir)")
	flags.IntVar(&f.ReproShare, "repro-share", 40,
		"the `percentage` of the guests, and of their time, that may go to reproducing crashes")
	flags.IntVar(&f.RaceShare, "race-share", 10,
		"the `percentage` of the time that goes to racing calls in guests with two CPUs, unless --cpus or a config sets theirs")
	flags.StringVar(&f.feedback, "feedback", "on", "off measures coverage but never learns from it")
	flags.DurationVar(&f.hub.Interval, "hub-interval", time.Minute,
		"how often to sync with the syz-hub that the config names")
}

// addFlags adds the flags that smoke runs have too.
func (f *fuzzFlags) addFlags(flags *pflag.FlagSet) {
	f.feedback = "on"
	f.guest.addFlags(flags)
	addWorkdirFlag(flags, &f.workdir)
	flags.IntVar(&f.VMs, "vms", 0, "guests to run (default: one for each core, as memory allows)")
	flags.IntVar(&f.guest.Procs, "procs", 0, "programs that each guest runs at once (default: 2 for each of its CPUs)")
	flags.Uint64Var(&f.Seed, "seed", 0, "seed of the random numbers (default: a new one)")
}

func (f *fuzzFlags) addCallFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.enable, "enable", nil,
		"fuzz only these `calls`: names, names without their $variant, or prefixes ending in *")
	flags.StringSliceVar(&f.disable, "disable", nil, "never make these `calls`")
}

// settle fills in what the flags leave open: from the config, then from defaults.
func (f *fuzzFlags) settle(a *app, flags *pflag.FlagSet) error {
	if f.configPath != "" {
		if err := f.applyConfig(a, flags); err != nil {
			return err
		}
	} else if !flags.Changed("procs") {
		f.guest.Procs = min(defaultProcsPerCPU*max(f.guest.CPUs, 1), native.MaxProcs)
		f.guest.ProcsFollowCPUs = true
	}
	if flags.Changed("cpus") || f.guest.CPUs > 1 || f.guest.executor == stockExecutor {
		f.RaceShare = 0
	}
	if !flags.Changed("seed") {
		// JSON readers keep only 53 bits of a number.
		f.Seed = rand.Uint64N(1 << 53)
	}
	return nil
}

func (f *fuzzFlags) check() error {
	switch {
	case f.VMs < 0 || f.VMs > maxVMs:
		return diag.Usagef("--vms must be from 1 to %d", maxVMs)
	case f.Duration < 0 || f.MaxExecs < 0:
		return diag.Usagef("--duration and --max-execs cannot be negative")
	case f.ReproShare < 0 || f.ReproShare > 100:
		return diag.Usagef("--repro-share must be from 0 to 100")
	case f.RaceShare < 0 || f.RaceShare > 100:
		return diag.Usagef("--race-share must be from 0 to 100")
	case f.feedback != "on" && f.feedback != "off":
		return diag.Usagef("--feedback must be on or off")
	}
	return cmp.Or(f.seeding.check(), f.checkAim(), f.guest.check(&f.spec))
}

// patterns drops the spaces and stray commas of a typed list.
func patterns(lists []string) []string { return strings.Fields(strings.Join(lists, " ")) }

// fuzzResult has a summary whenever fuzzing has begun, even with an error, but none for a task.
type fuzzResult struct {
	*campaign.Summary
	Patch  *patch.Report  `json:"patch,omitempty"`
	Driver *module.Report `json:"driver,omitempty"`
}

func (a *app) fuzz(ctx context.Context, f *fuzzFlags) (result fuzzResult, err error) {
	if err := f.check(); err != nil {
		return result, err
	}
	// A driver's calls are known only once it is built. Any others are checked before the slow steps.
	driver := module.Options{Dir: f.aim.module, Target: f.spec.Spec, Calls: f.patterns(), Focus: patterns(f.aim.focus)}
	if f.aim.module == "" {
		if err := a.selectCalls(f); err != nil {
			return result, err
		}
	}
	run, err := campaign.Open(ctx, f.workdir, a.log)
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if f.aim.module != "" {
		if err := driver.Check(f.workdir); err != nil {
			return result, err
		}
	}
	if err := cmp.Or(a.adoptCorpus(run, f.workdir), a.startFrom(run, f.kept)); err != nil {
		return result, err
	}
	stopServing, err := a.startSeeding(f, run)
	if err != nil {
		return result, err
	}
	defer stopServing()
	if err := a.completeConfig(ctx, f); err != nil {
		return result, err
	}
	switch {
	case f.aim.patch != "":
		f.aim.build.Progress = a.logBuild()
		result.Patch, err = patch.Check(ctx, run, f.Config,
			patch.Options{Change: f.aim.patch, Build: f.aim.build, Focus: driver.Focus})
	case f.aim.module != "":
		result.Driver, err = a.fuzzDriver(ctx, f, run, driver)
	default:
		err = f.TakeAim(driver.Focus, nil)
		if err == nil {
			err = run.Run(ctx, f.Config)
		}
	}
	if f.Task == nil {
		result.Summary = run.Summary()
	}
	return result, err
}

// completeConfig builds the kernel, unless a patch is to.
func (a *app) completeConfig(ctx context.Context, f *fuzzFlags) (err error) {
	f.Log = a.log
	f.Blind = f.feedback == "off"
	f.FinishRepro = f.MaxCrashes > 0
	if f.Task == nil {
		f.Watch = func(summary func() *campaign.Summary) func() { return a.watch(summary).close }
	}
	f.aim.build.Arch = f.guest.Arch
	f.aim.build.Leaks = f.guest.Leaks
	f.isOwnKernel = f.guest.Kernel != ""
	if f.aim.patch == "" && f.guest.Kernel == "" && f.aim.buildsKernel() {
		f.aim.build.Source = f.guest.Source
		built, err := a.buildKernel(ctx, f.aim.build)
		if err != nil {
			return err
		}
		f.guest.Kernel = built.Image
	}
	f.guest.Setup = f.setup()
	if f.aim.patch != "" {
		f.Guest, err = f.guest.withoutKernel()
	} else {
		f.Guest, err = f.guest.resolve(ctx, a)
	}
	return err
}

func (f *fuzzFlags) patterns() calls.Patterns {
	return calls.Patterns{Enable: patterns(f.enable), Disable: patterns(f.disable), Generated: f.generated}
}

func (a *app) selectCalls(f *fuzzFlags) (err error) {
	if f.Target == nil {
		f.Target, err = a.loadTarget(f.spec)
		if err != nil {
			return err
		}
	}
	f.Calls, err = calls.Select(f.Target, f.patterns())
	if err != nil {
		return diag.UsageError{Err: err}
	}
	return nil
}

// conclude prints what there is to tell of a run, and returns the error that gives its exit status.
func (a *app) conclude(workdir string, result fuzzResult, err error) error {
	if result.Summary == nil && result.Patch == nil {
		return err
	}
	if result.Patch != nil && err == nil {
		err = statusOfPatch(result.Patch)
	}
	return errors.Join(err, a.result(result, func(w io.Writer) {
		if result.Summary != nil {
			printSummary(w, result.Summary, workdir)
		}
		if result.Driver != nil {
			printDriver(w, result.Driver)
		}
		if result.Patch != nil {
			printPatch(w, result.Patch, workdir)
		}
	}))
}
