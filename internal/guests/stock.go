package guests

import (
	"context"
	"time"

	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/exec/native"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

// stockExecutors connects to syzkaller's executor. Only the first is asked what works.
type stockExecutors struct {
	launcher *Launcher
	profile  *flatrpc.Profile
}

func (s *stockExecutors) connect(ctx context.Context, machine *flatrpc.Machine) (exec.Executor, error) {
	l := s.launcher
	opts := l.Stock.Options.WithDefaults(l.Accel == qemu.TCG)
	opts.Procs = l.Procs
	opts.NoCover = l.NoCover
	executor, err := flatrpc.Connect(ctx, machine, l.Stock.Checkout, opts, s.profile)
	if err != nil {
		return nil, err
	}
	if s.profile == nil {
		s.profile = executor.Profile
	}
	return executor, nil
}

func (*stockExecutors) Close() {}

// stockGuests is QEMU with syzkaller's executor, in an initramfs or on a disk image.
type stockGuests struct{ stockExecutors }

func newStockGuests(l *Launcher) Backend {
	if l.Stock == nil {
		return nil
	}
	return &stockGuests{stockExecutors{launcher: l}}
}

func (g *stockGuests) Start(ctx context.Context, _ int) (_ exec.Executor, err error) {
	if g.profile != nil {
		return g.boot(ctx)
	}
	l := g.launcher
	if l.Image == "" {
		l.Initramfs, err = native.Initramfs(ctx, l.Arch, l.Stock.Checkout.Executor)
		if err != nil {
			return nil, err
		}
	}
	return bootFirst(ctx, &l.Config, l.log, func() (exec.Executor, error) { return g.boot(ctx) })
}

func (g *stockGuests) boot(ctx context.Context) (exec.Executor, error) {
	return vm.Boot(func() (exec.Executor, error) { return g.bootOnce(ctx) })
}

func (g *stockGuests) bootOnce(ctx context.Context) (_ exec.Executor, err error) {
	l := g.launcher
	var machine *flatrpc.Machine
	if l.Image != "" {
		machine, err = flatrpc.FromImage(ctx, l.Config.Config, l.Stock.Login, l.Stock.Checkout)
	} else {
		machine, err = flatrpc.FromInitramfs(l.Config.Config)
	}
	if err != nil {
		return nil, err
	}
	return g.connect(ctx, machine)
}

func (*stockGuests) Lifetime(time.Duration) time.Duration { return bootedLife }
