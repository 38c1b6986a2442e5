package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"longtail/executor"
	"longtail/internal/diag"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/exec/native"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/vm/qemu"
)

// guestFlags holds the flags of the commands that boot guests, and what a config adds to them.
type guestFlags struct {
	guests.Config
	executor, cmdline, script string
	modules                   []string

	stock guests.Stock
	// stockBinary is syz-executor's path, if it is not the checkout's own.
	syzkaller, stockBinary, initrd string
}

const nativeExecutor, stockExecutor = "native", "syz"

// The kernel keeps 2048 bytes of its command line, and longtail's own options take some.
const maxCmdline = 1500

const maxCPUs = 64

func (g *guestFlags) addFlags(flags *pflag.FlagSet) {
	g.Procs = 1
	flags.StringVar(&g.Kernel, "kernel", "",
		"`path` of a bzImage, of an arm64 Image or of a kernel's build directory (default: the one from 'kernel build')")
	flags.TextVar(&g.Accel, "accel", qemu.Auto, "`accelerator`: kvm, tcg (emulation), or auto for KVM where it works")
	flags.StringVar(&g.executor, "executor", nativeExecutor,
		"the `kind` of executor in the guests: native, or syz for syzkaller's own")
	flags.StringVar(&g.syzkaller, "syzkaller", "",
		"a built `checkout` of syzkaller, for --executor syz (default: $SYZKALLER_DIR)")
	flags.StringVar(&g.Sandbox, "sandbox", "none",
		"`who` programs run as: none (root), setuid (nobody), namespace (root of a user namespace), or android with --executor syz")
	flags.IntVar(&g.CPUs, "cpus", 0, "CPUs of each guest (default: 1, or 2 for a kernel with KCSAN)")
	flags.BoolVar(&g.Compat, "compat", false, "make 32-bit calls on an x86-64 kernel; the same as --arch 386")
	flags.IntVar(&g.MemoryMiB, "memory", 0,
		"`MiB` of memory for each guest (default: 1024, and more for a large kernel or KMSAN)")
	flags.BoolVar(&g.Leaks, "leaks", false, "scan for memory leaks with kmemleak")
	flags.StringVar(&g.cmdline, "cmdline", "", "`options` to add to the kernel's command line")
	flags.StringSliceVar(&g.modules, "load-module", nil,
		"`modules` to load with what they need, by name or .ko file, beside the build's own; "+kernel.NoModules+
			" leaves those out")
	flags.StringVar(&g.script, "setup", "", "a shell `script` that each guest runs once it has loaded its modules")
	addSourceFlag(flags, &g.Source)
}

func addSourceFlag(flags *pflag.FlagSet, source *string) {
	flags.StringVar(source, "kernel-source", "", "the kernel's source `tree` (default: the one that it was built from)")
}

// check refuses what can be seen to be wrong before any slow step. It settles the architecture, which is
// the kernel's unless --arch says otherwise.
func (g *guestFlags) check(spec *targetSpec) error {
	if err := g.checkLimits(); err != nil || len(g.stock.Hosts) > 0 {
		return err
	}
	g.Compat = g.Compat || spec.Arch == native.CompatArch
	if !g.Compat {
		return g.checkArch(spec)
	}
	if g.executor == stockExecutor {
		return diag.Usagef("32-bit calls need the native executor")
	}
	if spec.Arch != "" && spec.Arch != native.CompatArch && spec.Arch != defaultArch {
		return diag.Usagef("--compat is for x86-64 kernels, and --arch is %s", spec.Arch)
	}
	spec.Arch = native.CompatArch
	return g.checkArch(new(specOf("", defaultArch)))
}

func (g *guestFlags) checkArch(spec *targetSpec) error {
	g.Arch = cmp.Or(spec.Arch, defaultArch)
	if g.Kernel != "" {
		image, err := kernel.FindImage(g.Kernel)
		if err != nil {
			return err
		}
		g.Arch = kernel.ArchOf(image)
		if spec.Arch != "" && spec.Arch != g.Arch {
			return diag.Usagef("--arch %s: %s is a kernel for %s", spec.Arch, image, g.Arch)
		}
	}
	if err := (kernel.Options{Arch: g.Arch}).Check(); err != nil {
		return diag.UsageError{Err: err}
	}
	spec.Arch = g.Arch
	if g.IsForeign() && (g.executor == stockExecutor || g.Accel == qemu.KVM) {
		return diag.Usagef("%s guests run only on the native executor, under emulation", g.Arch)
	} else if g.IsForeign() {
		g.Accel = qemu.TCG
	}
	return g.CheckHost()
}

func (g *guestFlags) maxProcs() int {
	if g.executor == stockExecutor {
		return flatrpc.MaxProcs
	}
	return native.MaxProcs
}

func (g *guestFlags) checkLimits() error {
	maxProcs := g.maxProcs()
	sandbox := g.Sandbox
	switch {
	case g.executor != nativeExecutor && g.executor != stockExecutor:
		return diag.Usagef("--executor must be native or syz")
	case flatrpc.Sandboxes[sandbox] == 0:
		return diag.Usagef("unknown sandbox %q; the choices are %s",
			sandbox, strings.Join(slices.Sorted(maps.Keys(flatrpc.Sandboxes)), ", "))
	case g.executor == nativeExecutor && !slices.Contains(executor.Sandboxes, sandbox):
		return diag.Usagef("the sandbox %s needs --executor syz; the native executor has %s",
			sandbox, strings.Join(executor.Sandboxes, ", "))
	case g.executor == stockExecutor && (len(g.modules) > 0 || g.Leaks || g.script != ""):
		return diag.Usagef("--load-module, --setup and --leaks need the native executor")
	case g.Procs < 1 || g.Procs > maxProcs:
		return diag.Usagef("--procs must be from 1 to %d", maxProcs)
	case g.CPUs < 0 || g.CPUs > maxCPUs:
		return diag.Usagef("--cpus must be from 1 to %d", maxCPUs)
	case g.MemoryMiB != 0 && g.MemoryMiB < qemu.MinMemoryMiB || g.MemoryMiB > qemu.MaxMemoryMiB:
		return diag.Usagef("--memory must be from %d to %d MiB", qemu.MinMemoryMiB, qemu.MaxMemoryMiB)
	case len(g.cmdline) > maxCmdline:
		return diag.Usagef("--cmdline is over the limit of %d bytes", maxCmdline)
	}
	return nil
}

// withoutKernel returns the guests' configuration, with the kernel as the user has named it.
func (g *guestFlags) withoutKernel() (cfg guests.Config, err error) {
	cfg = g.Config
	cfg.Cmdline = slices.Concat(cfg.Cmdline, strings.Fields(g.cmdline))
	if g.executor == stockExecutor {
		cfg.Stock = new(g.stock)
		cfg.Stock.Options.Sandbox = g.Sandbox
		cfg.Stock.Checkout, err = g.openCheckout()
	}
	if err == nil && g.script != "" {
		err = cfg.AddSetup(g.script)
	}
	if err == nil && g.initrd != "" {
		cfg.Initramfs, err = os.ReadFile(g.initrd)
	}
	return cfg, err
}

// resolve returns the guests' configuration, and builds the default kernel if that is needed.
func (g *guestFlags) resolve(ctx context.Context, a *app) (guests.Config, error) {
	cfg, err := g.withoutKernel()
	// A disk image can hold its own kernel.
	if err == nil && !cfg.OnHosts() && (cfg.Image == "" || cfg.Kernel != "") {
		cfg.Kernel, err = a.kernelImage(ctx, g.Kernel, kernel.Options{Arch: g.Arch, Leaks: g.Leaks})
	}
	if err == nil && cfg.Stock == nil {
		err = cfg.FindModules(ctx, g.modules, a.log)
	}
	return cfg.WithDefaults(), err
}

func (a *app) startRunner(ctx context.Context, g *guestFlags) (*guests.Runner, error) {
	guest, err := g.resolve(ctx, a)
	if err != nil {
		return nil, err
	}
	return guests.NewRunner(ctx, guest, a.log)
}

func (g *guestFlags) openCheckout() (*flatrpc.Checkout, error) {
	dir := cmp.Or(g.syzkaller, os.Getenv("SYZKALLER_DIR"))
	if dir == "" {
		return nil, errors.New(
			"syz-executor knows calls by IDs that only its checkout gives; name that with --syzkaller or SYZKALLER_DIR")
	}
	table, err := specOf(dir, "").Compile()
	if err != nil {
		return nil, fmt.Errorf("%s is no usable checkout of syzkaller: %w", dir, err)
	}
	return flatrpc.OpenCheckout(dir, g.stockBinary, table.Target)
}

func addWorkdirFlag(flags *pflag.FlagSet, workdir *string) {
	flags.StringVar(workdir, "workdir", "workdir", "`directory` of the corpus and the crashes")
}
