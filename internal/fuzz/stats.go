package fuzz

import (
	"cmp"
	"crypto/sha1"
	"maps"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/seed"
)

// CallStats counts one call's runs over the life of a workdir.
type CallStats struct {
	Execs     int64 `json:"execs"`
	Succeeded int64 `json:"succeeded"`
	// Covered is set if a program is kept for the call.
	Covered bool `json:"covered"`
	// Inputs counts those programs, and Coverage their edges. Programs counts all that hold the call.
	Inputs   int `json:"inputs"`
	Coverage int `json:"coverage"`
	Programs int `json:"programs"`
	// Errnos counts the call's errors by name, up to its first success.
	Errnos map[string]int64 `json:"errnos,omitempty"`
	// These are as in seed.Progress.
	Missing string `json:"missing_resource,omitempty"`
	Stuck   string `json:"stuck,omitempty"`
	Unlocks int    `json:"unlocks,omitempty"`
	Planning
}

// Planning is the planner's work for one call: its programs, their new blocks, and whether the call succeeded in one.
type Planning struct {
	Planned       int64 `json:"planned,omitempty"`
	PlannedBlocks int64 `json:"planned_blocks,omitempty"`
	PlanWorked    bool  `json:"plan_worked,omitempty"`
}

func (c *Planning) notePlanned(call *prog.Syscall, p *prog.Prog, result *exec.Result) {
	c.Planned++
	for i := range result.Calls {
		c.PlanWorked = c.PlanWorked || p.Calls[i].Meta == call && result.Calls[i].Succeeded()
	}
}

// A guest can answer with any of 4,095 errnos.
const maxErrnos = 16

func (c *CallStats) noteError(errno int) {
	name := seed.ErrnoName(errno)
	if c.Errnos == nil {
		c.Errnos = map[string]int64{}
	}
	if len(c.Errnos) < maxErrnos || c.Errnos[name] > 0 {
		c.Errnos[name]++
	}
}

// Calls returns the statistics of the enabled calls, by name.
func (f *Fuzzer) Calls() map[string]CallStats {
	calls := map[string]CallStats{}
	for _, call := range f.cfg.Enabled {
		f.mu.Lock()
		stats := f.calls[call.ID].CallStats
		stats.Errnos = maps.Clone(stats.Errnos)
		f.mu.Unlock()
		if stats.Missing, stats.Stuck, stats.Unlocks = "", "", 0; stats.Succeeded == 0 {
			progress := f.planner.Progress(call)
			stats.Missing, stats.Stuck, stats.Unlocks = progress.Missing, progress.Stuck, progress.Unlocks
		}
		calls[call.Name] = stats
	}
	return calls
}

// countProgram notes a stored program, unless it is known. The caller holds the lock.
func (f *Fuzzer) countProgram(text string, calls []*prog.Syscall) {
	hash := sha1.Sum([]byte(text))
	for i, call := range calls {
		if call != nil && !f.programs[hash] && !slices.Contains(calls[:i], call) {
			f.calls[call.ID].Programs++
		}
	}
	f.programs[hash] = true
}

// uncountProgram undoes countProgram for one that has been pruned.
func (f *Fuzzer) uncountProgram(hash [sha1.Size]byte, calls []*prog.Syscall) {
	for i, call := range calls {
		if f.programs[hash] && !slices.Contains(calls[:i], call) {
			f.calls[call.ID].Programs--
		}
	}
	delete(f.programs, hash)
	f.totals.pruned++
}

// StrategyStats says what one way of getting programs has done in this run.
type StrategyStats struct {
	Execs  int64 `json:"execs"`
	Blocks int64 `json:"blocks"`
	Edges  int64 `json:"edges"`
	// Seconds is the guests' time, without triage.
	Seconds float64 `json:"seconds"`
}

// AreaStats says what this run has spent on a description file or on a goal, and what it has gained.
type AreaStats struct {
	Name          string  `json:"name"`
	Execs         int64   `json:"execs"`
	Seconds       float64 `json:"seconds"`
	TriageSeconds float64 `json:"triage_seconds"`
	Blocks        int64   `json:"blocks"`
	Programs      int     `json:"programs"`
}

// Areas returns those that have had any time, the dearest first.
func (f *Fuzzer) Areas() []AreaStats {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := []AreaStats{}
	sum := func(areas ...*area) {
		s := AreaStats{Name: areas[0].name}
		for _, a := range areas {
			s.Execs, s.Blocks, s.Programs = s.Execs+a.execs, s.Blocks+a.blocks, s.Programs+len(a.entries)
			s.Seconds, s.TriageSeconds = s.Seconds+a.explored.Seconds(), s.TriageSeconds+a.triaged.Seconds()
		}
		if s.Execs > 0 {
			all = append(all, s)
		}
	}
	for _, a := range f.areas {
		sum(a)
	}
	for i := 0; f.focus != nil && i < len(f.focus.goals); i++ {
		sum(f.focus.goals[i].inside, f.focus.goals[i].near, f.focus.goals[i].surveyed)
	}
	slices.SortFunc(all, func(a, b AreaStats) int { return cmp.Compare(b.Seconds+b.TriageSeconds, a.Seconds+a.TriageSeconds) })
	return all
}

type totals struct {
	earlierExecs, execs, calls, timeouts, overflows int64
	skipped                                         int64
	pruned, unusable                                int
	explored, planned, wandered                     time.Duration
	costed, meanCost                                float64
	strategies                                      [strategies]StrategyStats
}

// Stats is a snapshot of the fuzzer. Unless they say otherwise, its counts include earlier runs.
type Stats struct {
	Execs    int64 `json:"execs"`
	RunExecs int64 `json:"run_execs"`
	// RunCalls counts the calls of this run's programs.
	RunCalls int64 `json:"run_calls"`
	// Timeouts counts this run's programs that were killed for taking too long.
	Timeouts int64 `json:"timeouts"`
	// Overflows counts this run's calls that filled KCOV's buffer.
	Overflows int64 `json:"kcov_overflows"`
	// Skipped counts the calls that this run has left out of programs, since they would repeat a crash.
	Skipped int64 `json:"known_crashes_skipped"`
	// Coverage counts the kernel's blocks that any program has reached.
	Coverage int `json:"coverage"`
	// CorpusEdges counts the edges that stored programs reach every time.
	CorpusEdges int `json:"corpus_edges"`
	Corpus      int `json:"corpus"`
	// Pruned counts the programs that this run has deleted because others subsume them.
	Pruned int `json:"corpus_pruned"`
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
		Execs: t.earlierExecs + t.execs, RunExecs: t.execs, RunCalls: t.calls, Timeouts: t.timeouts, Overflows: t.overflows,
		Skipped: t.skipped, CorpusEdges: f.kept.Len(), Pruned: t.pruned, Corpus: len(f.programs), Unusable: t.unusable,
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
		if f.focus != nil || !slices.Contains([]strategy{vary, interleave, surveyed}, strategy(s)) {
			stats.Strategies[strategy(s).String()] = counts
		}
	}
	return stats
}

func (f *Fuzzer) count(p *prog.Prog, result *exec.Result) {
	if result.Status == exec.NotRun || result.Status == exec.Refused {
		f.issued.Add(-1)
		return
	}
	f.planner.Observe(p, result)
	f.NoteBlocks(result.Trace)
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
		if call.Overflowed {
			f.totals.overflows++
		}
		if call.Succeeded() {
			stats.Succeeded++
		} else if call.Finished && stats.Succeeded == 0 {
			stats.noteError(call.Errno)
		}
	}
}
