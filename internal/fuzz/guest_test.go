package fuzz

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

// startGuest returns the queue of a real guest.
func startGuest(t *testing.T) *exec.Queue {
	cfg := vm.Config{Kernel: testenv.Kernel(t, false).Image, Accel: vm.TCG, CPUs: 1, MemoryMiB: 1024}
	var err error
	if cfg.Initramfs, err = native.Initramfs(t.Context(), "amd64", nil); err != nil {
		t.Fatal(err)
	}
	executor, err := native.Boot(t.Context(), cfg, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	queue, done := &exec.Queue{}, make(chan struct{})
	go func() {
		executor.Run(t.Context(), queue)
		executor.Close()
		close(done)
	}()
	t.Cleanup(func() { <-done })
	return queue
}

func newSource(t *testing.T, target *prog.Target, names ...string) *source {
	store, err := corpus.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	cfg := Config{Target: target, Store: store, Features: exec.Features{Coverage: true, Faults: true}}
	for _, name := range names {
		cfg.Enabled = append(cfg.Enabled, target.Syscall(name))
	}
	ctx, stop := context.WithCancelCause(t.Context())
	f, err := New(ctx, stop, cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		f.Close()
		store.Close()
	})
	return f.NewSource().(*source)
}

func TestNoCoverageIsLost(t *testing.T) {
	guest, target := startGuest(t), testenv.Builtin(t).Target
	// run gives a request its result, and returns the edges of its first call.
	run := func(t *testing.T, request *exec.Request, want func(*exec.Result) bool) []uint32 {
		edges, err := exec.Do(t.Context(), guest, *request, func(result *exec.Result) []uint32 {
			if !want(result) {
				t.Errorf("%v: %s", result.Status, request.Prog.Text())
			}
			request.Done(result)
			return cover.Edges(result.Calls[0].Trace)
		})
		if err != nil || len(edges) == 0 {
			t.Fatal(err, edges)
		}
		return edges
	}

	t.Run("a block counts though its edge's hash is known", func(t *testing.T) {
		s, rnd := newSource(t, target, "openat", "write", "read", "mmap", "socket", "pipe", "mkdir"), rand.New(rand.NewPCG(1, 0))
		reached := cover.NewSet()
		for range 50 {
			p := s.generator.Generate(rnd, nil, 10)
			_, _ = exec.Do(t.Context(), guest, exec.Request{Prog: p, Collect: exec.CollectCoverage}, func(result *exec.Result) []finding {
				reached.AddBlocks(Blocks(result))
				return s.findings(p, result)
			})
		}
		if s.blocks.Len() != reached.Len() || reached.Len() < 1000 {
			t.Errorf("%d of %d blocks are recorded", s.blocks.Len(), reached.Len())
		}
	})
	t.Run("injected faults use up no retries", func(t *testing.T) {
		s, p := newSource(t, target, "eventfd"), testenv.Parse(t, target, "eventfd(0)")
		from := origin{area: s.areas[0], strategy: injectFaults}
		for range maxStrikes + 1 {
			from.area.faults = []fault{{&entry{prog: func() *prog.Prog { return p }}, 1}}
			edges := run(t, s.nextFault(from)(), func(r *exec.Result) bool { return r.Calls[0].FaultInjected })
			if slices.ContainsFunc(edges, s.edges.Has) || len(s.strikes) > 0 {
				t.Fatalf("%d edges stay seen, and %d have lost a retry", s.edges.Len(), len(s.strikes))
			}
		}
	})
	t.Run("what a timeout has found can be found again", func(t *testing.T) {
		s := newSource(t, target, "getrandom")
		p := testenv.Parse(t, target, `getrandom(&AUTO=""/0x100000, AUTO, 0) (rerun: 100000)`)
		request := s.try(p, origin{area: s.areas[0], strategy: generate})
		edges := run(t, request, func(r *exec.Result) bool { return r.Status == exec.TimedOut })
		if slices.ContainsFunc(edges, s.edges.Has) || s.blocks.Len() == 0 {
			t.Errorf("%d edges stay seen; %d blocks", s.edges.Len(), s.blocks.Len())
		}
	})
}
