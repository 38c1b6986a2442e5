package fuzz

import (
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// CallStats counts one call's runs over the life of a workdir.
type CallStats struct {
	Execs     int64 `json:"execs"`
	Succeeded int64 `json:"succeeded"`
	// Covered is set if a program is kept for the call.
	Covered bool `json:"covered"`
}

// StrategyStats says what one way of getting programs has done in this run.
type StrategyStats struct {
	Execs  int64 `json:"execs"`
	Blocks int64 `json:"blocks"`
	Edges  int64 `json:"edges"`
}

type totals struct {
	earlierExecs, execs, calls, timeouts int64
	corpusEdges, unusable                int
	costed, meanCost                     float64
	strategies                           [strategies]StrategyStats
}

// Stats is a snapshot of the fuzzer. Unless they say otherwise, its counts include earlier runs.
type Stats struct {
	Execs    int64 `json:"execs"`
	RunExecs int64 `json:"run_execs"`
	// RunCalls counts the calls of this run's programs.
	RunCalls int64 `json:"run_calls"`
	// Timeouts counts this run's programs that were killed for taking too long.
	Timeouts int64 `json:"timeouts"`
	// Coverage counts the kernel's blocks that any program has reached.
	Coverage int `json:"coverage"`
	// CorpusEdges counts the edges that stored programs reach every time.
	CorpusEdges int `json:"corpus_edges"`
	Corpus      int `json:"corpus"`
	// Unusable counts stored programs that do not fit today's descriptions or enabled calls.
	Unusable     int `json:"corpus_unusable"`
	CallsEnabled int `json:"calls_enabled"`
	// CallsCovered counts the enabled calls that a program is kept for.
	CallsCovered   int                      `json:"calls_covered"`
	CallsSucceeded int                      `json:"calls_succeeded"`
	Strategies     map[string]StrategyStats `json:"strategies"`
}

// Stats returns the counts so far.
func (f *Fuzzer) Stats() Stats {
	f.mu.Lock()
	defer f.mu.Unlock()
	t := &f.totals
	stats := Stats{
		Execs: t.earlierExecs + t.execs, RunExecs: t.execs, RunCalls: t.calls, Timeouts: t.timeouts,
		CorpusEdges: t.corpusEdges, Corpus: len(f.programs), Unusable: t.unusable,
		CallsEnabled: len(f.cfg.Enabled), Strategies: map[string]StrategyStats{},
	}
	if f.cfg.Features.Coverage {
		stats.Coverage = f.blocks.Len()
	}
	for _, call := range f.cfg.Enabled {
		if f.calls[call.ID].Covered {
			stats.CallsCovered++
		}
		if f.calls[call.ID].Succeeded > 0 {
			stats.CallsSucceeded++
		}
	}
	for s, counts := range t.strategies {
		stats.Strategies[strategy(s).String()] = counts
	}
	return stats
}

func (f *Fuzzer) count(p *prog.Prog, result *exec.Result) {
	if result.Status == exec.NotRun || result.Status == exec.Refused {
		f.issued.Add(-1)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.totals.calls += int64(len(p.Calls))
	if f.totals.execs++; f.totals.execs == f.cfg.MaxExecs {
		f.stop(ErrMaxExecs)
	}
	if result.Status == exec.TimedOut {
		f.totals.timeouts++
		f.hangs.blame(p, result, f.totals.earlierExecs+f.totals.execs)
	}
	for i := range result.Calls {
		call, stats := &result.Calls[i], &f.calls[p.Calls[i].Meta.ID].CallStats
		if call.Started {
			stats.Execs++
		}
		if call.Succeeded() {
			stats.Succeeded++
		}
	}
}
