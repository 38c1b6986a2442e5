package vm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// InitramfsCmdline is for guests that boot longtail's initramfs. It makes every bug end the guest,
// and keeps addresses and timing the same at each boot.
func (cfg Config) InitramfsCmdline() []string {
	return slices.Concat(cfg.machine().cmdline, commonCmdline)
}

var commonCmdline = []string{
	"loglevel=5", "rdinit=/init", "nokaslr", "norandmaps",
	"panic=-1", "oops=panic", "panic_on_warn=1", "kasan.fault=panic",
	// A line that a program writes to the kernel's log would pass for the kernel's own. Set here, this cannot be undone.
	"printk.devkmsg=off",
	// Closing many kinds of object waits for a grace period, which otherwise takes several ticks.
	"rcupdate.rcu_expedited=1",
}

const (
	// A large kernel with KASAN takes minutes to boot under emulation.
	bootTimeout = 10 * time.Minute
	// ReportGrace is how long a kernel gets to finish a report before its guest is killed.
	ReportGrace = 5 * time.Second
)

// BootError says why a guest did not come up.
type BootError struct {
	// Reason is "" if the guest ended with no word from QEMU or the executor.
	Reason  string
	Console string
}

func (e *BootError) Error() string {
	return "the guest did not boot: " + cmp.Or(e.Reason, "its kernel stopped")
}

// AwaitBoot calls ready until it succeeds or fails for good. If the guest goes down or never gets
// there, the error is a *BootError.
func (g *Guest) AwaitBoot(parent context.Context, ready func(context.Context) error) error {
	ctx, stop := context.WithTimeout(parent, bootTimeout)
	defer stop()
	go func() {
		select {
		case <-g.Console.Alarm():
			AwaitReport(g.exited)
		case <-g.exited:
		case <-ctx.Done():
		}
		stop()
	}()
	err := retry(ctx, 20*time.Millisecond, ready)
	if err == nil || ctx.Err() == nil || parent.Err() != nil {
		return cmp.Or(parent.Err(), err)
	}
	failure := &BootError{Console: g.Console.Text()}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.Reason = fmt.Sprintf("after %v, %v", bootTimeout, err)
	} else if failure.Console == "" {
		failure.Reason = cmp.Or(g.Complaints(), "it ended without printing anything")
	}
	return failure
}

// Permanent marks an error that waiting will not mend.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }

func (p Permanent) Unwrap() error { return p.Err }

// retry returns try's last error once ctx has ended.
func retry(ctx context.Context, interval time.Duration, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if err == nil || errors.As(err, &Permanent{}) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(interval):
		}
	}
}

// AwaitReport gives a kernel time to finish a report, unless its machine is down already.
func AwaitReport(down <-chan struct{}) {
	select {
	case <-down:
	case <-time.After(ReportGrace):
	}
}
