package fuzz

import (
	"cmp"
	"context"
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/triage"
	"longtail/internal/prog"
)

// Try runs a program from outside, keeps what is new in it, and counts those edges. Inspect, if set,
// gets the first result. Try fails only when the run ends.
func (f *Fuzzer) Try(p *prog.Prog, inspect func(*exec.Result)) (gain int, err error) {
	return f.try(triage.Job{Prog: p}, inspect)
}

func (f *Fuzzer) try(job triage.Job, inspect func(*exec.Result)) (gain int, err error) {
	job.Queue = &f.seeds
	request := exec.Request{Prog: job.Prog, Collect: exec.CollectCoverage}
	tried, err := exec.Do(f.ctx, &f.seeds, request, func(result *exec.Result) triage.Job {
		if inspect != nil {
			inspect(result)
		}
		job.Findings = f.cfg.Feedback.Findings(job.Prog, result)
		job.Faulted = slices.ContainsFunc(result.Calls, func(call exec.CallResult) bool { return call.FaultInjected })
		return job
	})
	if len(tried.Findings) == 0 {
		return 0, err
	}
	outcome, err := f.triage.Run(f.ctx, tried)
	f.stopAt(err)
	return outcome.Edges, cmp.Or(err, f.ctx.Err())
}

// Run runs a program in a fresh process, and learns nothing from it.
func Run[T any](ctx context.Context, f *Fuzzer, p *prog.Prog, read func(*exec.Result) T) (T, error) {
	return exec.Do(ctx, &f.seeds, exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: true}, read)
}

// Blocks returns the distinct blocks of all of a result's calls.
func Blocks(result *exec.Result) (blocks []uint64) {
	for _, call := range result.Calls {
		blocks = append(blocks, call.Trace...)
	}
	return cover.Blocks(blocks)
}

// A kernel takes other paths on a cold cache or after a preemption, so one run proves nothing.
const stableRuns = 3

// StableBlocks returns the blocks that a program reaches in each of a few runs.
func StableBlocks(ctx context.Context, f *Fuzzer, p *prog.Prog) ([]uint64, error) {
	stable, err := Run(ctx, f, p, Blocks)
	for i := 1; i < stableRuns && err == nil; i++ {
		var blocks []uint64
		blocks, err = Run(ctx, f, p, Blocks)
		stable = cover.Intersect(stable, blocks)
	}
	return stable, err
}
