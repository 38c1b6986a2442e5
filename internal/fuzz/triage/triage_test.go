package triage_test

import (
	"context"
	"log/slog"
	"runtime"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/triage"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

const warmBlock = 0x900000

type fixture struct {
	triage.Triage
	rechecks *triage.Rechecks
	target   *prog.Target
	workdir  string
	kernel   *fuzztest.Kernel
}

func newFixture(t *testing.T) *fixture {
	env := fuzztest.Env(t)
	f := &fixture{target: env.Target, workdir: t.TempDir(), kernel: fuzztest.NewKernel()}
	store, err := corpus.Open(f.workdir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	f.rechecks = &triage.Rechecks{
		Signal: env.Signal, Disown: func(e *pool.Entry, lost []uint32) { _ = f.Pool.Disown(e, lost) },
	}
	f.Triage = triage.Triage{Signal: env.Signal, Costs: schedule.NewCosts(env.Target, env.Generator),
		Pool: pool.New(pool.Config{
			Target: env.Target, Enabled: env.Enabled, Store: store, Kernel: fuzztest.KernelName,
			Log: slog.New(slog.DiscardHandler), Listeners: []pool.Listener{f.rechecks},
		})}
	f.rechecks.Pool = f.Pool
	return f
}

// run has syz_open reach one more block once it has been made before.
func (f *fixture) run(request *exec.Request) *exec.Result {
	isWarm := f.kernel.Made["syz_open"] > 0
	result := f.kernel.Run(request)
	if isWarm && request.Prog.Calls[0].Meta.Name == "syz_open" {
		result.Calls[0].Trace = append(result.Calls[0].Trace, warmBlock)
	}
	return result
}

func (f *fixture) try(t *testing.T, text string) {
	job := triage.Job{Prog: testenv.Parse(t, f.target, text), Queue: &exec.Queue{}}
	result := f.run(&exec.Request{Prog: job.Prog})
	f.Costs.Note(job.Prog, result.Elapsed)
	job.Findings = f.Signal.Findings(job.Prog, result)
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		defer stop()
		if _, err := f.Run(ctx, job); err != nil {
			t.Error(err)
		}
	}()
	for ; ctx.Err() == nil; runtime.Gosched() {
		if request := job.Queue.Next(); request != nil {
			request.Done(f.run(request))
		}
	}
}

func TestEachFindingGetsAMinimalProgram(t *testing.T) {
	f := newFixture(t)
	f.try(t, "r0 = syz_open()\nsyz_leftover()\nsyz_turn(r0, 0x3)\n")
	want := map[string]int{"syz_open()\n": 1, "syz_leftover()\n": 1, "r0 = syz_open()\nsyz_turn(r0, 0x3)\n": 2}
	records := fuzztest.Stored(t, f.workdir)
	for _, record := range records {
		if len(record.Signals[0].Edges) != want[record.Text] || len(records) != len(want) {
			t.Errorf("%+v of %d", record, len(records))
		}
	}
}

func TestNoProgramIsKeptForWhatOnlyASecondRunShows(t *testing.T) {
	f := newFixture(t)
	f.try(t, "syz_open()\n")
	f.try(t, "syz_open()\n")
	if edges := f.Pool.Counts().Edges; edges != 1 {
		t.Errorf("%d edges", edges)
	}
}

func TestANewGuestTakesAwayWhatNeededAWarmKernel(t *testing.T) {
	f := newFixture(t)
	early := f.rechecks.NewRound()
	f.kernel.Made["syz_open"]++
	f.try(t, "syz_open()\n")
	if f.Pool.Counts().Edges != 2 || early.Next() != nil {
		t.Fatal(f.Pool.Counts())
	}
	f.kernel = fuzztest.NewKernel()
	round := f.rechecks.NewRound()
	request := round.Next()
	request.Done(f.run(request))
	if records := fuzztest.Stored(t, f.workdir); len(records[0].Signals[0].Edges) != 1 || round.Next() != nil {
		t.Errorf("%+v", records)
	}
}
