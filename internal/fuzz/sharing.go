package fuzz

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// Shared is a corpus program as machines pass it on.
type Shared struct {
	corpus.Finding
	// Setting names the kernel and descriptions under which the signal holds, or is "" if none is given.
	Setting string
}

func (f *Fuzzer) settingOf(calls []*prog.Syscall) string {
	hash := fnv.New64a()
	for _, call := range calls {
		fmt.Fprintln(hash, f.digests[call.Name])
	}
	return fmt.Sprintf("%s/%x", f.cfg.Kernel, hash.Sum64())
}

// Findings returns what the corpus has gained since the finding with some ID.
func (f *Fuzzer) Findings(after int64, limit int) (shared []Shared, err error) {
	found, err := f.cfg.Store.Findings(after, limit)
	for _, each := range found {
		s := Shared{Finding: each}
		if calls := f.cfg.Target.CallsIn(each.Text); each.Kernel == f.cfg.Kernel && f.canMake(calls) {
			s.Setting = f.settingOf(calls)
		}
		shared = append(shared, s)
	}
	return shared, err
}

// Receive keeps a program from elsewhere if it adds anything. Unless it was found in the same setting,
// it is run to see. Receive fails only when the run ends.
func (f *Fuzzer) Receive(s Shared) (kept bool, err error) {
	calls := f.cfg.Target.CallsIn(s.Text)
	if f.cfg.Blind || !f.canMake(calls) {
		return false, nil
	}
	holds := len(s.Signals) == 1 && s.Signals[0].Call >= 0 && s.Signals[0].Call < len(calls) && s.Setting == f.settingOf(calls)
	if holds {
		for _, block := range s.Blocks {
			f.blocks.Add(block)
		}
		if !slices.ContainsFunc(s.Signals[0].Edges, func(edge uint32) bool { return !f.kept.Has(edge) }) {
			return false, nil
		}
	}
	p := f.parse(s.Text)
	switch {
	case p == nil || !slices.Equal(p.Syscalls(), calls):
		return false, nil
	case holds:
		signal := s.Signals[0]
		f.edges.AddEdges(signal.Edges)
		subsumed := f.subsumedBy(p, s.Text, signal.Call, signal.Cost, signal.Edges)
		return f.keep(keeper{s.Record, p, f.seemsToSucceed(calls, signal.Call), subsumed, true}), f.ctx.Err()
	}
	// What the fleet sends has been minimised already.
	t, asItIs := &triage{Fuzzer: f, queue: &f.seeds, received: s.Received}, ""
	if s.Received {
		asItIs = s.Text
	}
	outcome, err := t.try(p.WithoutProps(), asItIs)
	return outcome.Gain > 0, cmp.Or(err, f.ctx.Err())
}
