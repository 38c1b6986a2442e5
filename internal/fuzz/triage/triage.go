// Package triage turns new signal into a stable, minimal, stored program.
package triage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// Triage is safe for concurrent use.
type Triage struct {
	Signal *feedback.Signal
	Pool   *pool.Pool
	Costs  *schedule.Costs
	// Adopter may be nil.
	Adopter Adopter
}

// Adopter is the owner of a feedback of its own.
type Adopter interface {
	// Adopt gets each program whose signal has held up, with the set that it was new to and its call's trace.
	// It returns the edges that the corpus is to keep the program for.
	Adopt(seen *feedback.Seen, p *prog.Prog, signal corpus.Signal, trace []uint64) []uint32
}

// Job is one program's findings.
type Job struct {
	Prog     *prog.Prog
	Findings []feedback.Finding
	// Queue takes the reruns.
	Queue *exec.Queue
	// Text, if set, is the program as it is to be stored, with no minimising.
	Text string
	// Received is set for a program from the fleet.
	Received bool
	// Faulted is set if the findings come from a run with an injected fault, which the reruns lack.
	Faulted bool
}

// Outcome is what came of a job.
type Outcome struct {
	// Edges counts those that held up.
	Edges int
	Spent time.Duration
}

// work is a job in progress.
type work struct {
	*Triage
	Job
	Outcome
	ctx context.Context
}

// Run keeps the findings that hold up, each in a program of its own. It fails only if the store does.
func (t *Triage) Run(ctx context.Context, job Job) (Outcome, error) {
	w := &work{Triage: t, Job: job, ctx: ctx}
	p := job.Prog.WithoutProps()
	// A kernel takes other paths on a cold cache or after a preemption, so one run proves nothing.
	second := w.secondRun(p)
	for i, found := range job.Findings {
		found.Edges = w.narrow(found, second.calls[i].shown)
		if len(found.Edges) == 0 {
			continue
		}
		small, cost := p, second.elapsed
		if job.Text == "" {
			small, found.Call, cost = w.minimize(p, found, second.calls[i].succeeded, cost)
		}
		if err := w.confirm(small, found, cost); err != nil {
			return w.Outcome, err
		}
	}
	return w.Outcome, nil
}

// secondRun also marks the edges that only it shows as seen. They need a warm kernel, so no program could
// stand alone for them.
func (w *work) secondRun(p *prog.Prog) rerun {
	hasProps := slices.ContainsFunc(w.Prog.Calls, func(c *prog.Call) bool { return c.Props != prog.Props{} })
	return w.rerun(exec.Request{Prog: p}, w.Findings, func(result *exec.Result, calls []callRerun) {
		for i, found := range w.Findings {
			isAlike := len(calls[i].shown) > 0 && result.Calls[found.Call].Errno == found.Errno
			if isAlike && !hasProps && found.Seen == w.Signal.Seen {
				found.Seen.AddEdges(w.Signal.Edges(p, result, found.Call))
			}
		}
	})
}

// narrow returns the edges that showed again, and lets the finding's others be found anew.
func (w *work) narrow(found feedback.Finding, shown []uint32) []uint32 {
	flaky := cover.Without(found.Edges, shown)
	if w.Faulted {
		feedback.Finding{Edges: flaky, Seen: found.Seen}.PutBack()
	} else {
		found.Seen.Flaky(flaky)
	}
	return shown
}

func (w *work) minimize(
	p *prog.Prog, found feedback.Finding, succeeded bool, cost time.Duration,
) (*prog.Prog, int, time.Duration) {
	limit := w.Spent + minimisingBudget*w.Costs.Typical()
	small, call := prog.Minimize(p, found.Call, func(smaller *prog.Prog, call int) bool {
		if w.Spent > limit {
			return false
		}
		again := w.rerun(exec.Request{Prog: smaller}, []feedback.Finding{{Call: call, Edges: found.Edges}}, nil)
		// A call that succeeds is the better start for mutation.
		same := len(again.calls[0].shown) == len(found.Edges) && (again.calls[0].succeeded || !succeeded)
		if same {
			cost = again.elapsed
		}
		return same
	})
	return small, call, cost
}

// confirm stores a program for the edges that it shows in a fresh process. One that is reused could hide a
// need for what an earlier program left.
func (w *work) confirm(p *prog.Prog, found feedback.Finding, cost time.Duration) error {
	var blocks, reached []uint32
	var trace []uint64
	request := exec.Request{Prog: p, Fresh: true}
	fresh := w.rerun(request, []feedback.Finding{found}, func(result *exec.Result, _ []callRerun) {
		blocks = w.Pool.BlocksToStore(result)
		reached = w.Signal.Edges(p, result, found.Call)
		if w.Adopter != nil && found.Call < len(result.Calls) {
			trace = slices.Clone(result.Calls[found.Call].Trace)
		}
	}).calls[0]
	signal := corpus.Signal{Call: found.Call, Edges: w.narrow(found, fresh.shown), Cost: cost}
	w.Edges += len(signal.Edges)
	if w.Adopter != nil && len(signal.Edges) > 0 {
		signal.Edges = w.Adopter.Adopt(found.Seen, p, signal, trace)
	}
	if len(signal.Edges) == 0 {
		return nil
	}
	record := corpus.Record{
		Text: cmp.Or(w.Text, p.Text()), Signals: []corpus.Signal{signal}, Blocks: blocks, Received: w.Received,
	}
	candidate := pool.Candidate{Record: record, Calls: p.Syscalls(), Succeeded: fresh.succeeded}
	candidate.Subsumed = w.stillSubsumed(p, found.Call, w.Pool.SubsumedBy(candidate, reached))
	_, err := w.Pool.Keep(candidate)
	return err
}

// stillSubsumed returns those of the entries whose edges one more run of a call shows again.
func (w *work) stillSubsumed(p *prog.Prog, call int, entries []*pool.Entry) (still []*pool.Entry) {
	if len(entries) == 0 {
		return nil
	}
	var wanted []feedback.Finding
	for _, e := range entries {
		wanted = append(wanted, feedback.Finding{Call: call, Edges: w.Pool.Edges(e)})
	}
	for i, again := range w.rerun(exec.Request{Prog: p}, wanted, nil).calls {
		if len(again.shown) == len(wanted[i].Edges) {
			still = append(still, entries[i])
		}
	}
	return still
}
