package fuzz

import (
	"cmp"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/triage"
	"longtail/internal/prog"
)

// Shared is a corpus program as machines pass it on.
type Shared struct {
	corpus.Finding
	// Setting names the kernel and descriptions under which the signal holds, or is "" if none is given.
	Setting string
}

// Findings returns what the corpus has gained since the finding with some ID.
func (f *Fuzzer) Findings(after int64, limit int) (shared []Shared, err error) {
	found, err := f.cfg.Store.Findings(after, limit)
	for _, each := range found {
		s := Shared{Finding: each}
		calls := f.cfg.Target.CallsIn(each.Text)
		if each.Kernel == f.cfg.Kernel && f.pool.CanMake(calls) {
			s.Setting = f.pool.Setting(calls)
		}
		shared = append(shared, s)
	}
	return shared, err
}

// Receive keeps a program from elsewhere if it adds anything. Unless it was found in the same setting,
// it is run to see. Receive fails only when the run ends.
func (f *Fuzzer) Receive(s Shared) (kept bool, err error) {
	calls := f.cfg.Target.CallsIn(s.Text)
	if f.cfg.NoImports || !f.pool.CanMake(calls) {
		return false, nil
	}
	hasSignal := len(s.Signals) == 1 && s.Signals[0].Call >= 0 && s.Signals[0].Call < len(calls)
	signalHolds := hasSignal && s.Setting == f.pool.Setting(calls)
	if signalHolds {
		for _, block := range s.Blocks {
			f.cfg.Signal.Blocks.Add(block)
		}
		if !f.pool.Lacks(s.Signals[0].Edges) {
			return false, nil
		}
	}
	p, _ := f.cfg.Target.Parse(s.Text, prog.Lenient)
	if p == nil || !slices.Equal(p.Syscalls(), calls) {
		return false, nil
	}
	if signalHolds {
		return f.adopt(pool.Candidate{Record: s.Record, Calls: calls, Origin: pool.Shared})
	}
	job := triage.Job{Prog: p.WithoutProps(), Received: s.Received}
	// What the fleet sends has been minimised already.
	if s.Received {
		job.Text = s.Text
	}
	gain, err := f.try(job, nil)
	return gain > 0, cmp.Or(err, f.ctx.Err())
}

func (f *Fuzzer) adopt(c pool.Candidate) (kept bool, err error) {
	edges := c.Signals[0].Edges
	f.cfg.Signal.Seen.AddEdges(edges)
	c.Subsumed = f.pool.SubsumedBy(c, edges)
	kept, err = f.pool.Keep(c)
	f.stopAt(err)
	return kept, f.ctx.Err()
}
