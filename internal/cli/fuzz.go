package cli

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/exec/native"
)

func init() { register("", fuzzCommand) }

type fuzzFlags struct {
	campaign.Config
	guest             guestFlags
	spec              targetSpec
	workdir, feedback string
	enable, disable   []string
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
			"  longtail fuzz --enable 'socket$unix,sendmsg$unix*,recv*' --workdir unix",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("procs") {
				f.guest.Procs = min(defaultProcsPerCPU*max(f.guest.CPUs, 1), native.MaxProcs)
			}
			if !cmd.Flags().Changed("seed") {
				// JSON readers keep only 53 bits of a number.
				f.Seed = rand.Uint64N(1 << 53)
			}
			return a.fuzz(cmd.Context(), f)
		},
	}
	flags := cmd.Flags()
	f.guest.addFlags(flags)
	f.spec.addFlags(flags)
	addWorkdirFlag(flags, &f.workdir)
	flags.IntVar(&f.VMs, "vms", 0, "guests to run (default: one for each core, as memory allows)")
	flags.IntVar(&f.guest.Procs, "procs", 0, "programs that each guest runs at once (default: 2 for each of its CPUs)")
	flags.DurationVar(&f.Duration, "duration", 0, "stop after fuzzing this long, such as 10m")
	flags.Int64Var(&f.MaxExecs, "max-execs", 0, "stop after this many programs")
	flags.StringSliceVar(&f.enable, "enable", nil, "fuzz only these `calls`: names, names without their $variant, or prefixes ending in *")
	flags.StringSliceVar(&f.disable, "disable", nil, "never make these `calls`")
	flags.Uint64Var(&f.Seed, "seed", 0, "seed of the random numbers (default: a new one)")
	flags.StringVar(&f.feedback, "feedback", "on", "off measures coverage but never learns from it")
	return cmd
}

func (f *fuzzFlags) check() error {
	switch {
	case f.VMs < 0 || f.VMs > maxVMs:
		return usagef("--vms must be from 1 to %d", maxVMs)
	case f.Duration < 0 || f.MaxExecs < 0:
		return usagef("--duration and --max-execs cannot be negative")
	case f.feedback != "on" && f.feedback != "off":
		return usagef("--feedback must be on or off")
	}
	return f.guest.check()
}

// patterns drops the spaces and stray commas of a typed list.
func patterns(lists []string) []string { return strings.Fields(strings.Join(lists, " ")) }

func (a *app) fuzz(ctx context.Context, f fuzzFlags) (err error) {
	if err := f.check(); err != nil {
		return err
	}
	if f.Target, err = a.loadTarget(f.spec); err != nil {
		return err
	}
	if f.Calls, err = campaign.Select(f.Target, patterns(f.enable), patterns(f.disable)); err != nil {
		return usageError{err}
	}
	run, err := campaign.Open(f.workdir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, run.Close()) }()
	if f.Guest, err = f.guest.resolve(ctx, a); err != nil {
		return err
	}
	if f.Blind = f.feedback == "off"; f.VMs == 0 {
		f.VMs = f.Guest.DefaultVMs()
	}
	view := a.watch(run.Summary)
	f.Log = view.log
	err = run.Run(ctx, f.Config)
	view.close()
	if summary := run.Summary(); summary != nil {
		err = errors.Join(err, a.result(summary, func(w io.Writer) { printSummary(w, summary, f.workdir) }))
	}
	return err
}
