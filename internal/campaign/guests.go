package campaign

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// GuestConfig says how guests are made.
type GuestConfig struct {
	// Config is the template of every guest. Its Accel may be vm.Auto.
	vm.Config
	Procs int
	// Sandbox is "" for none.
	Sandbox string
	// Compat has the native executor make 32-bit calls.
	Compat bool
	// NoCover leaves KCOV unused.
	NoCover bool
	// Modules are loaded at boot.
	Modules []kernel.Module
	// Lifetime is how long a guest fuzzes before it is renewed, or 0 for the default.
	Lifetime time.Duration
	// Stock is nil for the native executor.
	Stock *Stock

	Filter crash.Filter
	// Vmlinux and Source say where the kernel's symbols and source are, if not where it was built.
	Vmlinux, Source string
	// Setup is saved with each crash.
	Setup map[string]string
}

// Stock says how to run syzkaller's executor: on Hosts if there are any, else in guests.
type Stock struct {
	Checkout *flatrpc.Checkout
	Options  flatrpc.Options
	Login    vm.Login
	Hosts    []flatrpc.Host
}

// OnHosts reports whether programs run on existing machines, and no guest is booted.
func (c GuestConfig) OnHosts() bool { return c.Stock != nil && len(c.Stock.Hosts) > 0 }

// callArch returns the architecture whose calls programs make.
func (c GuestConfig) callArch() string {
	if c.Compat {
		return native.CompatArch
	}
	return c.Arch
}

// DefaultVMs returns one guest for each core, as far as half of the machine's memory allows.
func (c GuestConfig) DefaultVMs() int {
	var machine unix.Sysinfo_t
	_ = unix.Sysinfo(&machine)
	// QEMU's own memory, mostly translated code.
	const overheadMiB = 300
	fit := int(machine.Totalram*uint64(machine.Unit)>>20) / 2 / (c.MemoryMiB + overheadMiB)
	return max(min(runtime.GOMAXPROCS(0)/c.CPUs, fit), 1)
}

// launcher starts executors of one kind.
type launcher struct {
	GuestConfig
	log *slog.Logger
	// symbols gives nil without a vmlinux.
	symbols func() *kernel.Symbols
	usage   native.Usage
	// profile is set by the first stock executor, before any other starts.
	profile *flatrpc.Profile
	// snapshot is set by the first native executor, likewise. Without it, every guest boots.
	snapshot *native.Snapshot
	// bare runs the C reproducers.
	bare native.BareGuests
	// patience is the first executor's.
	patience time.Duration
}

// launch starts a first executor, which settles the accelerator and shows that the kernel works.
func launch(ctx context.Context, cfg GuestConfig, log *slog.Logger) (*launcher, exec.Executor, error) {
	l := &launcher{GuestConfig: cfg, log: log}
	if l.symbols = sync.OnceValue(l.readSymbols); len(cfg.Filter.Ignores) > 0 {
		// The kernel must outlive a report that is ignored. Any other still ends its guest.
		l.Cmdline = slices.Concat([]string{"panic_on_warn=0", "kasan.fault=report", "kasan_multi_shot"}, l.Cmdline)
	}
	if l.Alarm = cfg.Filter.Starts; cfg.OnHosts() {
		log.Info("connecting", "machine", cfg.Stock.Hosts[0].Address)
		executor, err := l.bootFirst(ctx)
		return l, executor, err
	}
	accels, err := cfg.Accel.Candidates()
	if err == nil && cfg.Stock == nil {
		l.Initramfs, err = native.Initramfs(ctx, cfg.callArch(), nil, cfg.Modules...)
	} else if err == nil && cfg.Image == "" {
		l.Initramfs, err = native.Initramfs(ctx, cfg.Arch, cfg.Stock.Checkout.Executor)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, l.Accel = range accels {
		if err != nil {
			log.Warn("the guest did not boot under KVM; trying emulation")
		}
		log.Info("booting", "kernel", cmp.Or(cfg.Kernel, cfg.Image), "accel", l.Accel)
		var executor exec.Executor
		if executor, err = l.bootFirst(ctx); err == nil {
			return l, executor, nil
		} else if ctx.Err() != nil {
			break
		}
	}
	return nil, nil, err
}

func (l *launcher) bootFirst(ctx context.Context) (exec.Executor, error) {
	executor, err := l.boot(ctx, 0)
	if err != nil {
		return nil, err
	}
	l.patience = executor.Features().Patience
	l.bare.Config, l.bare.Modules = l.Config, l.Modules
	l.bare.Config.Image = ""
	if first, ok := executor.(*native.Executor); ok {
		if l.snapshot, err = first.Snapshot(); err != nil {
			l.log.Warn("the guest cannot be saved, so each restart is a full boot", "error", err)
		}
	}
	return executor, nil
}

func (l *launcher) close() {
	l.bare.Close()
	if l.snapshot != nil {
		l.snapshot.Close()
	}
}

// boot starts the executor of the guest or machine with this index.
func (l *launcher) boot(ctx context.Context, index int) (executor exec.Executor, err error) {
	switch {
	case l.snapshot != nil:
		executor, err = l.snapshot.Resume(&l.usage)
	case l.Stock == nil:
		executor, err = native.Boot(ctx, l.Config, l.Procs, &l.usage, l.Modules...)
	default:
		executor, err = l.bootStock(ctx, index)
	}
	if failure, ok := errors.AsType[*vm.BootError](err); ok {
		err = l.explain(failure)
	}
	if err != nil {
		return nil, err
	}
	if own, ok := executor.(*native.Executor); ok {
		own.Sandbox, own.Compat = l.Sandbox, l.Compat
	}
	return executor, nil
}

func (l *launcher) bootStock(ctx context.Context, index int) (executor *flatrpc.Executor, err error) {
	var machine *flatrpc.Machine
	switch stock := l.Stock; {
	case l.OnHosts():
		machine, err = flatrpc.FromHost(ctx, stock.Hosts[index], stock.Login, stock.Checkout, l.Alarm, l.profile != nil)
	case l.Image != "":
		machine, err = flatrpc.FromImage(ctx, l.Config, stock.Login, stock.Checkout)
	default:
		machine, err = flatrpc.FromInitramfs(l.Config)
	}
	if err != nil {
		return nil, err
	}
	opts := l.Stock.Options.WithDefaults(l.Accel == vm.TCG)
	opts.Procs, opts.NoCover = l.Procs, l.NoCover
	if executor, err = flatrpc.Connect(ctx, machine, l.Stock.Checkout, opts, l.profile); err == nil && l.profile == nil {
		l.profile = executor.Profile
	}
	return executor, err
}
