package fuzz

import (
	"cmp"
	"context"
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/seed"
)

// planShare is the planner's part of the time that is not triage's, for as long as it has goals. In a run
// with an Aim, few of the calls that it solves are of any use.
const planShare, aimedPlanShare = 0.25, 0.1

// plan returns the planner's next program, or nil.
func (s *source) plan() *exec.Request {
	s.mu.Lock()
	share, wanted := planShare, []bool(nil)
	if s.focus != nil {
		share, wanted = aimedPlanShare, s.onTheWay()
	}
	inCredit := s.cfg.NoExploring || float64(s.totals.planned) < share*float64(s.totals.explored)
	s.mu.Unlock()
	if !inCredit {
		return nil
	}
	request, goal := s.planner.PlanAmong(s.rnd, wanted)
	if request == nil {
		return nil
	}
	// The planner keeps its programs, and an attempt may drop calls from the one that it is given.
	request.Prog = request.Prog.Clone()
	attempt := s.attempt(request.Prog, origin{s.areaOf[areaName(goal)], planned, goal})
	record := attempt.Done
	attempt.Collect, attempt.OnlyNew = request.Collect, false
	attempt.Done = func(result *exec.Result) {
		request.Done(result)
		record(result)
	}
	return attempt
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

// StableBlocks returns the blocks that a program reaches in each of a few runs.
func StableBlocks(ctx context.Context, f *Fuzzer, p *prog.Prog) (stable []uint64, err error) {
	const runs = 3
	for i := 0; i < runs && err == nil; i++ {
		var blocks []uint64
		if blocks, err = Run(ctx, f, p, Blocks); i == 0 {
			stable = blocks
		}
		stable = cover.Intersect(stable, blocks)
	}
	return stable, err
}

// Try runs a program from outside, and keeps what is new in it. It fails only when the run ends.
func (f *Fuzzer) Try(p *prog.Prog) (seed.Outcome, error) {
	return (&triage{Fuzzer: f, queue: &f.seeds}).try(p, "")
}

func (f *triage) try(p *prog.Prog, stored string) (seed.Outcome, error) {
	var found []finding
	outcome, err := exec.Do(f.ctx, &f.seeds, exec.Request{Prog: p, Collect: exec.CollectCoverage}, func(result *exec.Result) seed.Outcome {
		found = f.news(p, result, true)
		f.faulted = slices.ContainsFunc(result.Calls, func(call exec.CallResult) bool { return call.FaultInjected })
		return seed.OutcomeOf(p, result)
	})
	if err == nil && len(found) > 0 {
		outcome.Gain = f.run(p.WithoutProps(), found, stored)
	}
	return outcome, cmp.Or(err, f.ctx.Err())
}
