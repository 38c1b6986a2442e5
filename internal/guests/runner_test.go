package guests

import (
	"log/slog"
	"slices"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

func startRunner(tb testing.TB) *Runner {
	cfg := Config{
		Config: qemu.Config{
			Kernel: testenv.Kernel(tb, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024,
		}, Procs: 2,
	}
	runner, err := NewRunner(tb.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { runner.Close() })
	return runner
}

// crashAndGoOn runs a program that crashes the kernel, and then one that does not.
func crashAndGoOn(tb testing.TB, runner *Runner) (statuses []exec.Status) {
	var requests []exec.Request
	for _, text := range []string{
		`r0 = openat(0, &AUTO='/sys/kernel/debug/provoke-crash/DIRECT\x00', 1, 0)` +
			"\nwrite(r0, &AUTO='BUG', AUTO)", "getpid()",
	} {
		p, err := testenv.Builtin(tb).Target.Parse(text, prog.Trusted)
		if err != nil {
			tb.Fatal(err)
		}
		// Tolerant requests share a proc, and so keep their order.
		requests = append(requests, exec.Request{Prog: p, Tolerant: true, Done: func(r *exec.Result) {
			statuses = append(statuses, r.Status)
		}})
	}
	if err := runner.RunAll(tb.Context(), requests); err != nil {
		tb.Fatal(err)
	}
	return statuses
}

func TestProgramsGoOnAfterACrash(t *testing.T) {
	runner := startRunner(t)
	if got := crashAndGoOn(t, runner); !slices.Equal(got, []exec.Status{exec.Lost, exec.Completed}) ||
		runner.guests.backend.(*nativeGuests).snapshot == nil {
		t.Error(got)
	}
}

// BenchmarkRecovery times the way from a crashing program to the result of the next.
func BenchmarkRecovery(b *testing.B) {
	runner := startRunner(b)
	for b.Loop() {
		crashAndGoOn(b, runner)
	}
}
