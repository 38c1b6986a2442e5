package guests

import (
	"context"
	"fmt"
	"time"

	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
)

// nativeGuests is QEMU with longtail's own executor. Only the first guest boots, if QEMU can save it.
type nativeGuests struct {
	launcher *Launcher
	booted   bool
	snapshot *native.Snapshot
}

func newNativeGuests(l *Launcher) Backend { return &nativeGuests{launcher: l} }

func (g *nativeGuests) Start(ctx context.Context, _ int) (exec.Executor, error) {
	if g.booted {
		return g.start(ctx)
	}
	l := g.launcher
	if config, _ := kernel.ReadConfig(l.Kernel); l.Compat && len(config) > 0 && config["IA32_EMULATION"] != "y" {
		return nil, fmt.Errorf(
			"%s takes no 32-bit calls; build it with CONFIG_IA32_EMULATION=y, or use 'kernel build --profile wide'",
			l.Kernel)
	}
	initramfs, err := native.Initramfs(ctx, l.callArch(), nil, l.Modules...)
	if err != nil {
		return nil, err
	}
	l.Initramfs = initramfs
	first, err := bootFirst(ctx, &l.Config, l.log, func() (exec.Executor, error) { return g.start(ctx) })
	if err != nil {
		return nil, err
	}
	g.booted = true
	g.snapshot, err = first.(*native.Executor).Snapshot()
	if err != nil {
		l.log.Warn("the guest cannot be saved, so each restart is a full boot", "error", err)
	}
	return first, nil
}

func (g *nativeGuests) start(ctx context.Context) (exec.Executor, error) {
	l := g.launcher
	var executor *native.Executor
	var err error
	if g.snapshot != nil {
		executor, err = g.snapshot.Resume(&l.Usage)
		if err != nil {
			l.log.Warn("a guest did not start from the snapshot; booting it", "error", err)
		}
	}
	if executor == nil {
		executor, err = native.Boot(ctx, l.Config.Config, l.Procs, &l.Usage, l.Modules...)
	}
	if err != nil {
		return nil, err
	}
	executor.Sandbox = l.Sandbox
	executor.Compat = l.Compat
	return executor, nil
}

const (
	// A guest gathers state that no reset undoes, so it is replaced on a schedule. A hang in the background
	// that begins less than a patience before the end is missed, which is then a fifth of them at most.
	patiencesPerLife = 5
	// Without a snapshot, a renewal is a whole boot, which can take minutes.
	bootedLife = time.Hour
)

func (g *nativeGuests) Lifetime(patience time.Duration) time.Duration {
	if g.snapshot == nil {
		return bootedLife
	}
	return patiencesPerLife * patience
}

func (g *nativeGuests) Close() {
	if g.snapshot != nil {
		g.snapshot.Close()
	}
}
