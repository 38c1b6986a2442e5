package cli

import (
	"context"

	"github.com/spf13/pflag"

	"longtail/internal/campaign"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// guestFlags holds the flags of the commands that boot guests.
type guestFlags struct {
	campaign.GuestConfig
	executor string
}

// The kernel keeps 2048 bytes of its command line, and longtail's own options take some.
const maxCmdline = 1500

const maxCPUs = 64

func (g *guestFlags) addFlags(flags *pflag.FlagSet) {
	g.Procs = 1
	flags.StringVar(&g.Kernel, "kernel", "", "`path` of a bzImage or of a kernel's build directory (default: the one from 'kernel build')")
	flags.TextVar(&g.Accel, "accel", vm.Auto, "`accelerator`: kvm, tcg (emulation), or auto for KVM where it works")
	flags.StringVar(&g.executor, "executor", "native", "the `kind` of executor in the guests")
	flags.IntVar(&g.CPUs, "cpus", 1, "CPUs of each guest")
	flags.IntVar(&g.MemoryMiB, "memory", 1024, "`MiB` of memory for each guest")
	flags.StringVar(&g.Cmdline, "cmdline", "", "`options` to add to the kernel's command line")
}

// check refuses what can be seen to be wrong before any slow step.
func (g *guestFlags) check() error {
	switch {
	case g.executor != "native":
		return usagef("--executor %s: the only executor is native", g.executor)
	case g.Procs < 1 || g.Procs > native.MaxProcs:
		return usagef("--procs must be from 1 to %d", native.MaxProcs)
	case g.CPUs < 1 || g.CPUs > maxCPUs:
		return usagef("--cpus must be from 1 to %d", maxCPUs)
	case g.MemoryMiB < vm.MinMemoryMiB || g.MemoryMiB > vm.MaxMemoryMiB:
		return usagef("--memory must be from %d to %d MiB", vm.MinMemoryMiB, vm.MaxMemoryMiB)
	case len(g.Cmdline) > maxCmdline:
		return usagef("--cmdline is over the limit of %d bytes", maxCmdline)
	}
	if g.Kernel != "" {
		if _, err := kernel.FindImage(g.Kernel); err != nil {
			return err
		}
	}
	return vm.CheckHost()
}

// resolve returns the guests' configuration, and builds the default kernel if that is needed.
func (g *guestFlags) resolve(ctx context.Context, a *app) (cfg campaign.GuestConfig, err error) {
	cfg = g.GuestConfig
	cfg.Kernel, err = a.kernelImage(ctx, g.Kernel)
	return cfg, err
}

func addWorkdirFlag(flags *pflag.FlagSet, workdir *string) {
	flags.StringVar(workdir, "workdir", "workdir", "`directory` of the corpus and the crashes")
}
