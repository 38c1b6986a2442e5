package fuzz

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func heapMiB() float64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkCorpusSize starts on a stored corpus of generated programs, and times choosing one.
func BenchmarkCorpusSize(b *testing.B) {
	target := testenv.Builtin(b).Target
	enabled := slices.DeleteFunc(slices.Clone(target.Syscalls), func(c *prog.Syscall) bool { return c.Attrs.Disabled })
	generator, _ := prog.NewGenerator(target, enabled, nil)
	store, err := corpus.Open(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer store.Close()
	rnd, stored := rand.New(rand.NewPCG(1, 0)), 0
	for _, size := range []int{20000, 200000} {
		var findings []corpus.Finding
		for ; stored < size; stored++ {
			p := generator.Generate(rnd, nil, 4)
			signal := corpus.Signal{
				Call: len(p.Calls) - 1, Edges: []uint32{rnd.Uint32() >> 10, rnd.Uint32() >> 10}, Cost: time.Millisecond,
			}
			record := corpus.Record{Text: p.Text(), Signals: []corpus.Signal{signal}}
			findings = append(findings, corpus.Finding{Record: record})
		}
		if _, err := store.ReplaceAll(findings); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			before, began := heapMiB(), time.Now()
			ctx, stop := context.WithCancelCause(b.Context())
			defer stop(nil)
			env, _ := strategy.NewEnv(target, enabled, nil, exec.Features{Coverage: true})
			f, err := New(ctx, stop,
				Config{Env: env, Stages: []strategy.Stage{strategy.NewExplorer(env)}, Store: store})
			if err != nil {
				b.Fatal(err)
			}
			start := time.Since(began)
			f.jobs.Wait()
			loading, memory := time.Since(began), heapMiB()-before
			for b.Loop() {
				f.cfg.Areas.Choose(rnd).Pick(rnd)
			}
			b.ReportMetric(start.Seconds(), "s-to-start")
			b.ReportMetric(loading.Seconds(), "s-to-load")
			b.ReportMetric(memory, "MiB")
		})
	}
}
