package fuzz

import (
	"cmp"
	"maps"
	"slices"

	"longtail/internal/fuzz/stats"
)

// Stats returns the counts so far.
func (f *Fuzzer) Stats() stats.Run {
	c, stored := f.counters, f.pool.Counts()
	execs := c.Execs.Load()
	run := stats.Run{
		Execs: f.earlier.execs + execs, RunExecs: execs, RunCalls: c.Calls.Load(),
		Timeouts: c.Timeouts.Load(), Overflows: c.Overflows.Load(), Skipped: c.Skipped.Load(),
		Corpus: stored.Programs, CorpusEdges: stored.Edges, Pruned: stored.Pruned, Unusable: stored.Unusable,
		CallsEnabled: len(f.cfg.Enabled), Strategies: c.Strategies(),
	}
	if f.cfg.Features.Coverage {
		run.Coverage = f.Blocks().Len()
	}
	for _, call := range f.cfg.Enabled {
		if f.pool.CallCounts(call).Entries > 0 {
			run.CallsCovered++
		}
		if c.HasSucceeded(call) {
			run.CallsSucceeded++
		}
	}
	return run
}

// Calls returns the statistics of the enabled calls, by name.
func (f *Fuzzer) Calls() map[string]stats.Call {
	all, annotators := map[string]stats.Call{}, hooks[Annotator](f.cfg.Stages)
	for _, call := range f.cfg.Enabled {
		counts, stored := f.counters.Call(call), f.pool.CallCounts(call)
		counts.Covered = stored.Entries > 0
		counts.Inputs = stored.Entries
		counts.Coverage = stored.Edges
		counts.Programs = stored.Programs
		for _, annotator := range annotators {
			annotator.Annotate(call, &counts)
		}
		all[call.Name] = counts
	}
	return all
}

// Areas returns those that have had any time, the dearest first.
func (f *Fuzzer) Areas() []stats.Area {
	areas := slices.Clone(f.cfg.Areas.All)
	for _, owner := range hooks[AreaOwner](f.cfg.Stages) {
		areas = append(areas, owner.Areas()...)
	}
	byName := map[string]stats.Area{}
	for _, a := range areas {
		sum := byName[a.Name]
		sum.Name = a.Name
		sum.Execs += a.Execs.Load()
		sum.Blocks += a.Blocks.Load()
		sum.Programs += a.Len()
		sum.Seconds += a.Explored.Seconds()
		sum.TriageSeconds += a.Triaged.Seconds()
		byName[a.Name] = sum
	}
	maps.DeleteFunc(byName, func(_ string, a stats.Area) bool { return a.Execs == 0 })
	all := slices.AppendSeq([]stats.Area{}, maps.Values(byName))
	slices.SortFunc(all, func(a, b stats.Area) int {
		return cmp.Or(cmp.Compare(b.Seconds+b.TriageSeconds, a.Seconds+a.TriageSeconds), cmp.Compare(a.Name, b.Name))
	})
	return all
}
