package native_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"longtail/descriptions"
	"longtail/internal/calls"
	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/gcpace"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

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
		requests = append(requests,
			exec.Request{Prog: p, Collect: exec.CollectCoverage, Tolerant: true, Done: func(result *exec.Result) {
				for i, c := range result.Calls {
					c.Trace = slices.Clone(c.Trace)
					recorded[p.Calls[i].Meta.ID] = append(recorded[p.Calls[i].Meta.ID], c)
				}
			}})
	}
	machine := qemu.Config{Kernel: testenv.Kernel(b, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}
	runner, err := guests.NewRunner(b.Context(), guests.Config{Config: machine, Procs: 2}, slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	defer runner.Close()
	if err := runner.RunAll(b.Context(), requests); err != nil {
		b.Fatal(err)
	}
	return recorded
}

// recordedCalls keeps a recording, which takes minutes, in the file that RECORDED_CALLS names.
func recordedCalls(b *testing.B, target *prog.Target, calls []*prog.Syscall) (recorded [][]exec.CallResult) {
	path := os.Getenv("RECORDED_CALLS")
	if data, err := os.ReadFile(path); err == nil {
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&recorded); err != nil {
			b.Fatal(err)
		}
		return recorded
	}
	recorded = recordCalls(b, target, calls)
	var data bytes.Buffer
	if path != "" {
		if err := errors.Join(gob.NewEncoder(&data).Encode(recorded), os.WriteFile(path, data.Bytes(), 0o644)); err != nil {
			b.Fatal(err)
		}
	}
	return recorded
}

// BenchmarkHostCeiling is all the host's work for a program, with recorded traces for guests. A program with a
// disk image costs far more than any other, in the guest too, so those are measured apart.
func BenchmarkHostCeiling(b *testing.B) {
	target := testenv.Builtin(b).Target
	selected, _ := calls.Select(target, calls.Patterns{})
	recorded := recordedCalls(b, target, selected.Enabled)
	gcpace.Start()
	b.Run("calls", func(b *testing.B) { fuzzRecorded(b, target, selected.Enabled, recorded) })

	withImages := target.Select(target.Syscalls)
	for _, call := range withImages.Syscalls {
		call.Images = descriptions.Images(call.Name)
	}
	selected, _ = calls.Select(withImages, calls.Patterns{})
	b.Run("images", func(b *testing.B) { fuzzRecorded(b, withImages, selected.Enabled, recorded) })
}

func fuzzRecorded(b *testing.B, target *prog.Target, enabled []*prog.Syscall, recorded [][]exec.CallResult) {
	store, err := corpus.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	ctx, stop := context.WithCancelCause(b.Context())
	env, _ := strategy.NewEnv(target, enabled, nil, exec.Features{Coverage: true})
	fuzzer, err := fuzz.New(ctx, stop,
		fuzz.Config{Env: env, Stages: []strategy.Stage{strategy.NewExplorer(env)}, Store: store})
	if err != nil {
		b.Fatal(err)
	}
	b.ResetTimer()
	began := cpuTime()
	b.RunParallel(func(pb *testing.PB) {
		executor := native.WithNoGuest(crash.Filter{}.Starts)
		var words []uint64
		result := exec.Result{Elapsed: time.Millisecond}
		for source := fuzzer.NewSource(); pb.Next(); {
			request := source.Next()
			encoded, _ := executor.Encode(request)
			result.Calls = result.Calls[:0]
			words = words[:0]
			for _, c := range request.Prog.Calls {
				var call exec.CallResult
				if traces := recorded[c.Meta.ID]; len(traces) > 0 {
					call = traces[len(encoded)%len(traces)]
				}
				words = append(words, call.Trace...)
				call.Trace = words[len(words)-len(call.Trace):]
				result.Calls = append(result.Calls, call)
			}
			source.Done(request, &result)
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "programs/s")
	b.ReportMetric(float64(b.N)/(cpuTime()-began).Seconds(), "programs/cpu-s")
	stop(nil)
	if err := fuzzer.Close(); err != nil {
		b.Fatal(err)
	}
}

// cpuTime leaves out what other work takes of the machine.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
