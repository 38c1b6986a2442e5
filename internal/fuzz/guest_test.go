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
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// startGuest returns the queue of a real guest.
func startGuest(t *testing.T) *exec.Queue {
	cfg := qemu.Config{Kernel: testenv.Kernel(t, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024}
	var err error
	cfg.Initramfs, err = native.Initramfs(t.Context(), "amd64", nil)
	if err != nil {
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

func newFuzzer(t *testing.T, target *prog.Target, names ...string) *Fuzzer {
	store, err := corpus.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	var enabled []*prog.Syscall
	for _, name := range names {
		enabled = append(enabled, target.Syscall(name))
	}
	env, err := strategy.NewEnv(target, enabled, nil, exec.Features{Coverage: true, Faults: true})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancelCause(t.Context())
	f, err := New(ctx, stop, Config{Env: env, Stages: []strategy.Stage{strategy.NewExplorer(env)}, Store: store})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		f.Close()
		store.Close()
	})
	return f
}

func (f *Fuzzer) requestOf(p *prog.Prog, use strategy.Use) *exec.Request {
	turn := schedule.Turn{Area: f.cfg.Areas.All[0]}
	return f.requestFor(nil, &strategy.Trial{Prog: p, Exact: true, Use: use, Strategy: "generate", Turn: turn})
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
		s, rnd := newFuzzer(t, target, "openat", "write", "read", "mmap", "socket", "pipe", "mkdir"),
			rand.New(rand.NewPCG(1, 0))
		reached := cover.NewSet()
		for range 50 {
			p := s.cfg.Generator.Generate(rnd, nil, 10)
			_, _ = exec.Do(t.Context(), guest, exec.Request{Prog: p, Collect: exec.CollectCoverage},
				func(result *exec.Result) []feedback.Finding {
					reached.AddBlocks(Blocks(result))
					return s.cfg.Signal.Findings(p, result)
				})
		}
		if s.Blocks().Len() != reached.Len() || reached.Len() < 1000 {
			t.Errorf("%d of %d blocks are recorded", s.Blocks().Len(), reached.Len())
		}
	})
	t.Run("injected faults use up no retries", func(t *testing.T) {
		s, p := newFuzzer(t, target, "eventfd"), testenv.Parse(t, target, "eventfd(0) (fail_nth: 1)")
		for range feedback.Retries + 2 {
			edges := run(t, s.requestOf(p, strategy.ForCredit), func(r *exec.Result) bool {
				return r.Calls[0].FaultInjected
			})
			if slices.ContainsFunc(edges, s.cfg.Signal.Seen.Has) {
				t.Fatalf("%d edges stay seen", s.cfg.Signal.Seen.Len())
			}
		}
	})
	t.Run("what a timeout has found can be found again", func(t *testing.T) {
		s := newFuzzer(t, target, "getrandom")
		p := testenv.Parse(t, target, `getrandom(&AUTO=""/0x100000, AUTO, 0) (rerun: 100000)`)
		request := s.requestOf(p, strategy.ForCorpus)
		edges := run(t, request, func(r *exec.Result) bool { return r.Status == exec.TimedOut })
		if slices.ContainsFunc(edges, s.cfg.Signal.Seen.Has) || s.Blocks().Len() == 0 {
			t.Errorf("%d edges stay seen; %d blocks", s.cfg.Signal.Seen.Len(), s.Blocks().Len())
		}
	})
}
