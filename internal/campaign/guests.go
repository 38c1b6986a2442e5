package campaign

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// GuestConfig says how guests are made.
type GuestConfig struct {
	// Kernel is the path of a bootable image.
	Kernel                 string
	Accel                  vm.Accel
	Procs, CPUs, MemoryMiB int
	// Cmdline is added to the kernel's command line.
	Cmdline string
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

// launcher boots guests of one kind.
type launcher struct {
	vm    vm.Config
	procs int
	usage native.Usage
}

// launch boots a first guest, which settles the accelerator and shows that the kernel works.
func launch(ctx context.Context, cfg GuestConfig, log *slog.Logger) (*launcher, exec.Executor, error) {
	accels, err := cfg.Accel.Candidates()
	if err != nil {
		return nil, nil, err
	}
	initramfs, err := native.Initramfs(ctx)
	if err != nil {
		return nil, nil, err
	}
	l := &launcher{procs: cfg.Procs, vm: vm.Config{
		Kernel: cfg.Kernel, Initramfs: initramfs, Cmdline: strings.Fields(cfg.Cmdline),
		CPUs: cfg.CPUs, MemoryMiB: cfg.MemoryMiB, Alarm: crash.Starts,
	}}
	for _, l.vm.Accel = range accels {
		if err != nil {
			log.Warn("the guest did not boot under KVM; trying emulation")
		}
		log.Info("booting", "kernel", cfg.Kernel, "accel", l.vm.Accel)
		var executor exec.Executor
		if executor, err = l.boot(ctx); err == nil || ctx.Err() != nil {
			return l, executor, err
		}
	}
	return nil, nil, err
}

func (l *launcher) boot(ctx context.Context) (exec.Executor, error) {
	executor, err := native.Boot(ctx, l.vm, l.procs, &l.usage)
	if failure, ok := errors.AsType[*native.BootError](err); ok {
		return nil, l.explain(failure)
	}
	if err != nil {
		return nil, err
	}
	return executor, nil
}

const consoleLinesShown = 15

// explain words a failed boot with its cause, the end of the console, and what to try.
func (l *launcher) explain(failure *native.BootError) error {
	var text strings.Builder
	lines := strings.Split(strings.TrimSpace(failure.Console), "\n")
	first := max(len(lines)-consoleLinesShown, 0)
	if report := crash.Parse(failure.Console); report != nil && failure.Reason == "" {
		fmt.Fprintf(&text, "the kernel %s crashed while booting: %s", l.vm.Kernel, report.Title)
		first = max(slices.IndexFunc(lines, crash.Starts)-2, 0)
	} else {
		fmt.Fprintf(&text, "%s: %s", l.vm.Kernel, diag.Printable(failure.Error()))
	}
	if failure.Console != "" {
		text.WriteString("\nIts console said:")
		for _, line := range lines[first:min(first+consoleLinesShown, len(lines))] {
			text.WriteString("\n    " + diag.Printable(line))
		}
	}
	var missing []string
	if config, err := kernel.ReadConfig(l.vm.Kernel); err == nil {
		for _, problem := range kernel.Check(config) {
			if problem.Required {
				missing = append(missing, problem.Option)
			}
		}
	}
	if len(missing) > 0 {
		fmt.Fprintf(&text, "\nRebuild it with %s; 'longtail kernel check' says why.", strings.Join(missing, " "))
	} else {
		text.WriteString("\nCheck its options with 'longtail kernel check', check --cmdline, try more --memory, or leave out --kernel for the default kernel.")
	}
	return errors.New(text.String())
}
