package qemu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"longtail/internal/vm"
)

// InitramfsCmdline is for guests that boot longtail's initramfs. It makes every bug end the guest,
// and keeps addresses and timing the same at each boot.
func (cfg Config) InitramfsCmdline() []string {
	return slices.Concat(cfg.board().cmdline, commonCmdline)
}

var commonCmdline = []string{
	"loglevel=5", "rdinit=/init", "nokaslr", "norandmaps",
	"panic=-1", "oops=panic", "panic_on_warn=1", "kasan.fault=panic",
	// The executor starts KCSAN, once booting is over.
	"kcsan.early_enable=0",
	// A line that a program writes to the kernel's log would pass for the kernel's own. Set here, this cannot be
	// undone.
	"printk.devkmsg=off",
	// A timestamp shows where a line of the kernel's starts, even in the middle of one of the executor's.
	"printk.time=1",
	// Closing many kinds of object waits for a grace period, which otherwise takes several ticks.
	"rcupdate.rcu_expedited=1",
	// The end of each network namespace walks these tables, whose usual sizes suit a server.
	"tcpmhash_entries=16", "thash_entries=512",
}

// A large kernel with KASAN takes minutes to boot under emulation.
const bootTimeout = 10 * time.Minute

// AwaitBoot implements vm.Machine.
func (g *Guest) AwaitBoot(parent context.Context, ready func(context.Context) error) error {
	limit := cmp.Or(g.cfg.BootLimit, bootTimeout)
	ctx, stop := context.WithTimeout(parent, limit)
	defer stop()
	go func() {
		select {
		case <-g.console.Alarm():
			vm.AwaitReport(g.exited)
		case <-g.exited:
		case <-ctx.Done():
		}
		stop()
	}()
	err := vm.Retry(ctx, 20*time.Millisecond, ready)
	if err == nil || ctx.Err() == nil || parent.Err() != nil {
		return cmp.Or(parent.Err(), err)
	}
	failure := &vm.BootError{Console: g.console.Text()}
	failure.Misemulated = g.cfg.ranStaleCode(failure.Console)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		failure.Reason = fmt.Sprintf("after %v, %v", limit, err)
		failure.TimedOut = true
	} else if failure.Console == "" {
		failure.Reason = cmp.Or(g.Complaints(), "it ended without printing anything")
	}
	return failure
}
