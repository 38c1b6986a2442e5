package campaign

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

func startRunner(tb testing.TB) *Runner {
	cfg := GuestConfig{Config: vm.Config{Kernel: testenv.Kernel(tb, false).Image, Accel: vm.TCG, CPUs: 1, MemoryMiB: 1024}, Procs: 2}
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
	for _, text := range []string{`r0 = openat(0, &AUTO='/sys/kernel/debug/provoke-crash/DIRECT\x00', 1, 0)` + "\nwrite(r0, &AUTO='BUG', AUTO)", "getpid()"} {
		p, err := testenv.Builtin(tb).Target.Parse(text, prog.Trusted)
		if err != nil {
			tb.Fatal(err)
		}
		// Tolerant requests share a proc, and so keep their order.
		requests = append(requests, exec.Request{Prog: p, Tolerant: true, Done: func(r *exec.Result) { statuses = append(statuses, r.Status) }})
	}
	if err := runner.RunAll(tb.Context(), requests); err != nil {
		tb.Fatal(err)
	}
	return statuses
}

func TestProgramsGoOnAfterACrash(t *testing.T) {
	runner := startRunner(t)
	if got := crashAndGoOn(t, runner); !slices.Equal(got, []exec.Status{exec.Lost, exec.Completed}) || runner.guests.snapshot == nil {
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

// recordCalls returns what each call has done in a real guest, several times over.
func recordCalls(b *testing.B, target *prog.Target, calls []*prog.Syscall) [][]exec.CallResult {
	generator, err := prog.NewGenerator(target, calls, nil)
	if err != nil {
		b.Fatal(err)
	}
	recorded, rnd := make([][]exec.CallResult, len(target.Syscalls)), rand.New(rand.NewPCG(1, 0))
	var requests []exec.Request
	for _, call := range calls {
		p := generator.Generate(rnd, call, 8)
		requests = append(requests, exec.Request{Prog: p, Collect: exec.CollectCoverage, Tolerant: true, Done: func(result *exec.Result) {
			for i, c := range result.Calls {
				c.Trace = slices.Clone(c.Trace)
				recorded[p.Calls[i].Meta.ID] = append(recorded[p.Calls[i].Meta.ID], c)
			}
		}})
	}
	runner := startRunner(b)
	if err := runner.RunAll(b.Context(), requests); err != nil {
		b.Fatal(err)
	}
	runner.Close()
	return recorded
}

// BenchmarkHostCeiling is all the host's work for a program, with recorded traces for guests.
func BenchmarkHostCeiling(b *testing.B) {
	target := testenv.Builtin(b).Target
	calls, _ := Select(target, nil, nil, "")
	recorded := recordCalls(b, target, calls.Enabled)
	store, err := corpus.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	ctx, stop := context.WithCancelCause(b.Context())
	fuzzer, err := fuzz.New(ctx, stop, fuzz.Config{Target: target, Enabled: calls.Enabled, Features: exec.Features{Coverage: true}, Store: store})
	if err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		var encoded []byte
		var words []uint64
		result := exec.Result{Elapsed: time.Millisecond}
		for source := fuzzer.NewSource(); pb.Next(); {
			request := source.Next()
			encoded, _ = request.Prog.Encode(encoded[:0], func(call *prog.Syscall) uint64 { return call.NR })
			result.Calls, words = result.Calls[:0], words[:0]
			for _, c := range request.Prog.Calls {
				var call exec.CallResult
				if traces := recorded[c.Meta.ID]; len(traces) > 0 {
					call = traces[len(encoded)%len(traces)]
				}
				words = append(words, call.Trace...)
				call.Trace = words[len(words)-len(call.Trace):]
				result.Calls = append(result.Calls, call)
			}
			request.Done(&result)
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "programs/s")
	stop(nil)
	if err := fuzzer.Close(); err != nil {
		b.Fatal(err)
	}
}
