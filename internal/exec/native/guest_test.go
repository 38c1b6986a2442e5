package native

import (
	"context"
	"slices"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

type testGuest struct {
	*Executor
	queue exec.Queue
	ctx   context.Context
	lost  chan *exec.Loss
}

func guestConfig(tb testing.TB, cmdline ...string) qemu.Config {
	return configFor(tb, testenv.Kernel(tb, false).Image, cmdline)
}

func debugGuestConfig(tb testing.TB) qemu.Config {
	return configFor(tb, testenv.DebugKernel(tb).Image, nil)
}

func otherGuestConfig(tb testing.TB, opts kernel.Options) qemu.Config {
	return configFor(tb, testenv.OtherKernel(tb, opts).Image, nil)
}

func configFor(tb testing.TB, image string, cmdline []string) qemu.Config {
	initramfs, err := Initramfs(tb.Context(), kernel.ArchOf(image), nil)
	if err != nil {
		tb.Fatal(err)
	}
	return qemu.Config{
		Arch: kernel.ArchOf(image), Kernel: image, Initramfs: initramfs, Cmdline: cmdline, Accel: qemu.TCG, CPUs: 1,
		MemoryMiB: 1024, Alarm: crash.Starts,
	}
}

func startGuest(tb testing.TB, cfg qemu.Config, procs int) *testGuest {
	executor, err := Boot(tb.Context(), cfg, procs, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return serveGuest(tb, executor)
}

func serveGuest(tb testing.TB, executor *Executor) *testGuest {
	ctx, stop := context.WithCancel(context.Background())
	g := &testGuest{Executor: executor, ctx: ctx, lost: make(chan *exec.Loss, 1)}
	done := make(chan struct{})
	go func() {
		g.lost <- executor.Run(ctx, &g.queue)
		stop()
		close(done)
	}()
	tb.Cleanup(func() {
		stop()
		<-done
		executor.Close()
	})
	return g
}

func (g *testGuest) do(tb testing.TB, request exec.Request) exec.Result {
	tb.Helper()
	result, err := exec.Do(g.ctx, &g.queue, request, func(r *exec.Result) exec.Result {
		kept := *r
		kept.Calls = slices.Clone(r.Calls)
		for i := range kept.Calls {
			kept.Calls[i].Trace = slices.Clone(r.Calls[i].Trace)
			kept.Calls[i].Comparisons = slices.Clone(r.Calls[i].Comparisons)
		}
		return kept
	})
	if err != nil {
		tb.Fatalf("the guest went down: %+v", <-g.lost)
	}
	return result
}
