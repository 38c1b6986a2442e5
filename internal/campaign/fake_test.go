package campaign

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"longtail/internal/calls"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/guests"
	"longtail/internal/prog"
)

// fakeMachines run the toy kernel, which crashes at one digit.
type fakeMachines struct {
	// pace is the time that each program takes.
	lifetime, pace time.Duration
	// failures is how many starts fail, after the first.
	failures, starts atomic.Int64
}

func (m *fakeMachines) Start(context.Context, int) (exec.Executor, error) {
	if m.starts.Add(1) > 1 && m.failures.Add(-1) >= 0 {
		return nil, errors.New("no machine")
	}
	return fakeExecutor{fuzztest.NewKernel(), m.pace}, nil
}

func (m *fakeMachines) Lifetime(time.Duration) time.Duration { return m.lifetime }
func (m *fakeMachines) Close()                               {}

type fakeExecutor struct {
	kernel *fuzztest.Kernel
	pace   time.Duration
}

func (fakeExecutor) Features() exec.Features {
	return exec.Features{Coverage: true, Comparisons: true, Patience: time.Millisecond}
}
func (fakeExecutor) Unsupported(*prog.Syscall) string { return "" }
func (fakeExecutor) Console() string                  { return "" }
func (fakeExecutor) Close() error                     { return nil }

const fakeTitle = "kernel BUG in toy_turn"

const fakeReport = `kernel BUG at toy.c:7!
invalid opcode: 0000 [#1] SMP KASAN
RIP: 0010:toy_turn+0x10/0x20
Call Trace:
 toy_ioctl+0x10/0x20
 do_syscall_64+0x10/0x20
`

func (e fakeExecutor) Run(ctx context.Context, source exec.Source) *exec.Loss {
	for ; ctx.Err() == nil; runtime.Gosched() {
		request := source.Next()
		if request == nil {
			time.Sleep(time.Millisecond)
			continue
		}
		p := request.Prog
		fatal := slices.IndexFunc(p.Calls, func(c *prog.Call) bool {
			return c.Meta.Name == "syz_turn" && c.Args[1].Val == 7
		})
		if fatal >= 0 {
			source.Done(request, &exec.Result{Status: exec.Lost})
			running := exec.Execution{Prog: p, Started: time.Now(), InCall: p.Calls[fatal].Meta, Call: fatal}
			return &exec.Loss{
				Reason: "the kernel reported a bug", Console: fakeReport, Recent: []exec.Execution{running},
			}
		}
		time.Sleep(e.pace)
		source.Done(request, e.kernel.Run(request))
	}
	return nil
}

func runFake(t *testing.T, machines *fakeMachines, cfg Config) (*Campaign, error) {
	cfg.Log = slog.New(slog.DiscardHandler)
	cfg.Guest = guests.Config{Backend: machines, Procs: 1}
	cfg.Target, _ = fuzztest.Compile(t, fuzztest.Descriptions)
	cfg.Calls, _ = calls.Select(cfg.Target, calls.Patterns{})
	c, err := Open(t.Context(), t.TempDir(), cfg.Log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c, c.Run(t.Context(), cfg)
}

func TestFakeMachinesShareOneRun(t *testing.T) {
	c, err := runFake(t, &fakeMachines{lifetime: 20 * time.Millisecond}, Config{VMs: 4, MaxExecs: 10000, PlanAll: true})
	if err != nil {
		t.Fatal(err)
	}
	status, execs := c.Status(), int64(0)
	for _, guest := range status.Guests {
		execs += guest.Execs
	}
	if status.RunExecs != 10000 || execs != 10000 || status.Corpus == 0 || status.Skipped == 0 {
		t.Errorf("guests ran %d: %+v", execs, status.Summary)
	}
	seconds := 0.0
	for _, activity := range Activities {
		seconds += status.GuestSeconds[activity.Key]
	}
	if math.Abs(seconds-4*status.RunSeconds) > 1e-6 || status.GuestSeconds[booting] == 0 {
		t.Errorf("4 guests spent %v in %v s", status.GuestSeconds, status.RunSeconds)
	}
	if status.Running || status.End.Failed || !strings.Contains(status.End.Reason, "--max-execs") {
		t.Errorf("%+v", status.End)
	}
	if saved, err := c.Crashes().Find(fakeTitle); err != nil || saved.Count != status.Restarts {
		t.Error(saved, err, c.Titles())
	}
}

func TestFakeMachinesAreRenewedAtTheEndOfTheirLife(t *testing.T) {
	const life = 20 * time.Millisecond
	machines := &fakeMachines{lifetime: life, pace: life}
	c, err := runFake(t, machines, Config{VMs: 1, MaxExecs: 30})
	if err != nil {
		t.Fatal(err)
	}
	if s := c.Summary(); s.RunExecs != 30 || s.Renewals == 0 || int64(s.Renewals) > machines.starts.Load() {
		t.Errorf("%d executions, %d renewals, %d starts", s.RunExecs, s.Renewals, machines.starts.Load())
	}
}

func TestFakeMachinesReproduceTheLastCrash(t *testing.T) {
	c, err := runFake(t, &fakeMachines{}, Config{VMs: 1, MaxCrashes: 1, ReproShare: 25, FinishRepro: true})
	saved, findErr := c.Crashes().Find(fakeTitle)
	if errors.Join(err, findErr) != nil || !saved.Reproduced ||
		strings.Count(saved.Read(crash.ReproFile), "syz_turn(") != 1 {
		t.Error(err, findErr, saved.Read(crash.ReproFile))
	}
}

func TestFakeMachinesThatFailToStartEndTheRun(t *testing.T) {
	for failures, isFatal := range map[int64]bool{maxFailedStarts - 1: false, maxFailedStarts: true} {
		machines := &fakeMachines{}
		machines.failures.Store(failures)
		if _, err := runFake(t, machines, Config{VMs: 1, MaxExecs: 2000}); (err != nil) != isFatal {
			t.Error(failures, err)
		}
	}
}
