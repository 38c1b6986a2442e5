package guests

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// Backend is one kind of machine with its executor.
type Backend interface {
	// Start returns the executor of the machine with an index, new or in the place of a lost one.
	// The first call comes before any other.
	Start(ctx context.Context, index int) (exec.Executor, error)
	// Lifetime returns how long a machine fuzzes before it is replaced, or 0 for ever. Patience is the kernel's.
	Lifetime(patience time.Duration) time.Duration
	Close()
}

// backends is asked in order. Each returns nil for a configuration that is not its own.
var backends = []func(*Launcher) Backend{
	func(l *Launcher) Backend { return l.Backend },
	newHosts,
	newStockGuests,
	newNativeGuests,
}

// Launcher starts executors of one kind.
type Launcher struct {
	Config
	// Usage is kept by native executors.
	Usage native.Usage

	log     *slog.Logger
	backend Backend
	// symbols gives nil without a vmlinux.
	symbols func() *kernel.Symbols
	// bare runs the C reproducers.
	bare native.BareGuests
	// features is the first executor's.
	features exec.Features
}

// Launch starts a first executor, which settles the accelerator and shows that the kernel works.
func Launch(ctx context.Context, cfg Config, log *slog.Logger) (*Launcher, exec.Executor, error) {
	l, err := newLauncher(cfg, log)
	if err != nil {
		return nil, nil, err
	}
	for i := 0; l.backend == nil; i++ {
		l.backend = backends[i](l)
	}
	first, err := l.Start(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	l.features = first.Features()
	l.bare.Config = l.Config.Config
	l.bare.Config.Image = ""
	l.bare.Modules = l.Modules
	return l, first, nil
}

func newLauncher(cfg Config, log *slog.Logger) (*Launcher, error) {
	l := &Launcher{Config: cfg.WithDefaults(), log: log}
	l.symbols = sync.OnceValue(l.readSymbols)
	l.Alarm = cfg.Filter.Starts
	return l, l.addDetectorOptions()
}

// Start returns the executor of the guest or machine with an index.
func (l *Launcher) Start(ctx context.Context, index int) (exec.Executor, error) {
	executor, err := l.backend.Start(ctx, index)
	if failure, ok := errors.AsType[*vm.BootError](err); ok {
		err = l.explain(failure)
	}
	return executor, err
}

// TurnLimit returns how long a guest fuzzes before it is renewed, or 0 for ever.
func (l *Launcher) TurnLimit() time.Duration {
	usual := l.backend.Lifetime(l.features.Patience)
	if usual > 0 && l.Lifetime > 0 {
		return l.Lifetime
	}
	return usual
}

// Close frees the snapshots.
func (l *Launcher) Close() {
	l.bare.Close()
	l.backend.Close()
}
