package guests

import (
	"context"
	"time"

	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/vm/ssh"
)

// hosts is machines that run already, with syzkaller's executor.
type hosts struct{ stockExecutors }

func newHosts(l *Launcher) Backend {
	if !l.OnHosts() {
		return nil
	}
	return &hosts{stockExecutors{launcher: l}}
}

func (h *hosts) Start(ctx context.Context, index int) (exec.Executor, error) {
	l, isFirst := h.launcher, h.profile == nil
	if isFirst {
		l.log.Info("connecting", "machine", l.Stock.Hosts[index].Address)
	}
	host, err := ssh.Connect(ctx, l.Stock.Hosts[index], l.Stock.Login, l.Alarm, !isFirst)
	if err != nil {
		return nil, err
	}
	machine, err := flatrpc.OnHost(ctx, host, l.Stock.Checkout)
	if err != nil {
		return nil, err
	}
	return h.connect(ctx, machine)
}

// Lifetime is 0, since longtail cannot replace them.
func (*hosts) Lifetime(time.Duration) time.Duration { return 0 }
