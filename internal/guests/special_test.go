package guests_test

import (
	"log/slog"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

func TestTheKernelTakesSomeOfSyzkallersFirewallTables(t *testing.T) {
	target := testenv.SyzkallerTarget(t)
	calls := []*prog.Syscall{target.Syscall("socket$inet_tcp"), target.Syscall("setsockopt$IPT_SO_SET_REPLACE")}
	generator, err := prog.NewGenerator(target, calls, nil)
	if err != nil {
		t.Fatal(err)
	}
	// This kernel has one table, and none of the matches and targets that a rule may name.
	var requests []exec.Request
	linked := 0
	for rnd := rand.New(rand.NewPCG(1, 0)); len(requests) < 20; {
		if p := generator.Generate(rnd, calls[1], 1); strings.Contains(p.Text(), "@filter=") {
			requests = append(requests, exec.Request{Prog: p, Tolerant: true, Done: func(result *exec.Result) {
				if errno := result.Calls[len(result.Calls)-1].Errno; errno == 0 || errno == int(unix.ENOENT) {
					linked++
				}
			}})
		}
	}
	cfg := guests.Config{Procs: 1}
	cfg.Kernel = testenv.DebugKernel(t).Image
	cfg.Accel = qemu.TCG
	runner, err := guests.NewRunner(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer runner.Close()
	if err := runner.RunAll(t.Context(), requests); err != nil || linked < len(requests)/2 {
		t.Errorf("%d of %d got as far as their targets: %v", linked, len(requests), err)
	}
}
