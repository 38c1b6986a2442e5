package fuzztest

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

// Run is a run on the toy kernel. Its zero value is an ordinary one of 40,000 programs.
type Run struct {
	Workdir, Descriptions string
	// Enable names the calls, if not all.
	Enable   []string
	NoKCOV   bool
	MaxExecs int64
	// Adjust changes the fuzzer before it is made, and Before uses it before any request is served.
	Adjust func(*fuzz.Config)
	Before func(*fuzz.Fuzzer)
	// Crashes says whether a program brings the kernel down.
	Crashes func(*fuzz.Fuzzer, *prog.Prog) bool
	// Concurrent lets programs run while triage and loading go on. Such a run is not repeatable.
	Concurrent bool
}

// KernelName is what a run's signal is stored under.
const KernelName = "toy"

// Env returns the parts of a run with all of the toy kernel's calls.
func Env(tb testing.TB) *strategy.Env { return Run{}.env(tb) }

func (r Run) env(tb testing.TB) *strategy.Env {
	target, enabled := Compile(tb, cmp.Or(r.Descriptions, Descriptions))
	if r.Enable != nil {
		enabled = nil
		for _, name := range r.Enable {
			enabled = append(enabled, target.Syscall(name))
		}
	}
	env, err := strategy.NewEnv(target, enabled, nil, exec.Features{Coverage: !r.NoKCOV, Comparisons: !r.NoKCOV})
	if err != nil {
		tb.Fatal(err)
	}
	return env
}

// Do returns the kernel and the fuzzer once the run has ended.
func (r Run) Do(t *testing.T) (kernel *Kernel, f *fuzz.Fuzzer) {
	synctest.Test(t, func(t *testing.T) { kernel, f = r.do(t) })
	return kernel, f
}

func (r Run) do(tb testing.TB) (*Kernel, *fuzz.Fuzzer) {
	store, err := corpus.Open(cmp.Or(r.Workdir, tb.TempDir()))
	if err != nil {
		tb.Fatal(err)
	}
	defer store.Close()
	env := r.env(tb)
	cfg := fuzz.Config{
		Env: env, Stages: []strategy.Stage{strategy.NewExplorer(env)},
		Store: store, Kernel: KernelName, Seed: 1, MaxExecs: cmp.Or(r.MaxExecs, 40000),
	}
	if r.Adjust != nil {
		r.Adjust(&cfg)
	}
	ctx, stop := context.WithCancelCause(tb.Context())
	f, err := fuzz.New(ctx, stop, cfg)
	if err != nil {
		tb.Fatal(err)
	}
	if r.Before != nil {
		r.Before(f)
	}
	kernel := NewKernel()
	// A toy program takes microseconds, so a busy host could end the run before triage had its turn.
	settle := synctest.Wait
	if r.Concurrent {
		settle = runtime.Gosched
	}
	settle()
	for source := f.NewSource(); ctx.Err() == nil; settle() {
		request := source.Next()
		result := kernel.Run(request)
		if r.Crashes != nil && r.Crashes(f, request.Prog) {
			result = &exec.Result{Status: exec.Lost}
		}
		source.Done(request, result)
	}
	if err := f.Close(); err != nil || !errors.Is(context.Cause(ctx), fuzz.ErrMaxExecs) {
		tb.Fatal(err, context.Cause(ctx))
	}
	return kernel, f
}

// Stored returns a workdir's programs, with their signal on the toy kernel.
func Stored(tb testing.TB, workdir string) []corpus.Record {
	store, err := corpus.OpenExisting(workdir)
	if err != nil {
		tb.Fatal(err)
	}
	defer store.Close()
	records, err := store.Records(KernelName)
	if err != nil {
		tb.Fatal(err)
	}
	return records
}
