package fuzz

import (
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// finding is the new edges of one call.
type finding struct {
	call  int
	edges []uint32
	// blocks counts those of them that lead to code that nothing had reached.
	blocks int
	// aimed is set if they are near a goal, and vital if the call came nearer than any that is kept.
	aimed, vital bool
	// errno is the call's, and plain is set if its program has no properties, which reruns leave out.
	errno int
	plain bool
}

// seen returns the set that a finding was new to.
func (f *Fuzzer) seen(found finding) *cover.Set {
	if found.aimed {
		return f.focus.edges
	}
	return f.edges
}

// news is findings for a run that may have goals. What is far from them counts only if it is wanted.
func (f *Fuzzer) news(p *prog.Prog, result *exec.Result, wantFar bool) []finding {
	if f.focus == nil {
		return f.findings(p, result)
	}
	near := f.nearFindings(p, result)
	if len(near) == 0 && wantFar {
		return f.findings(p, result)
	}
	for _, call := range result.Calls {
		f.blocks.AddBlocks(call.Trace)
	}
	return near
}

// NoteBlocks counts blocks as reached that no program can be kept for.
func (f *Fuzzer) NoteBlocks(trace []uint64) {
	f.blocks.AddBlocks(trace)
	if f.focus == nil || len(trace) == 0 {
		return
	}
	reached := f.focus.Nearness.Reached(trace)
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, g := range f.focus.goals {
		g.entered = g.entered || reached[i] >= cover.Inside
	}
}

// putBack lets a finding that is not triaged be found again, at no cost to its edges' retries.
func (f *Fuzzer) putBack(found finding) {
	for _, edge := range found.edges {
		f.seen(found).Remove(edge)
		if found.blocks > 0 {
			f.owed.Add(edge)
		}
	}
}

// trace returns the feedback of one call.
func (f *Fuzzer) trace(p *prog.Prog, result *exec.Result, call int) []uint64 {
	switch {
	case call >= len(result.Calls):
		return nil
	case f.cfg.Features.Coverage:
		return result.Calls[call].Trace
	case result.Calls[call].Finished:
		return cover.ErrnoTrace(p.Calls[call].Meta.Name, result.Calls[call].Errno)
	}
	return nil
}

// findings marks a result's edges as seen, and returns those that were not.
func (f *Fuzzer) findings(p *prog.Prog, result *exec.Result) (found []finding) {
	for call := range result.Calls {
		var edges []uint32
		var blocks int
		if f.cfg.Features.Edges {
			edges = f.edges.AddEdges(result.Calls[call].Edges)
			blocks = len(edges)
		} else {
			edges, blocks = f.edges.AddTrace(f.trace(p, result, call), f.blocks)
		}
		if len(edges) > 0 {
			slices.Sort(edges)
			plain := !slices.ContainsFunc(p.Calls, func(c *prog.Call) bool { return c.Props != prog.Props{} })
			found = append(found, finding{call: call, edges: edges, blocks: blocks, errno: result.Calls[call].Errno, plain: plain})
		}
	}
	return found
}

// shownAgain returns those of a finding's edges that another run's result holds.
func (f *Fuzzer) shownAgain(found finding, p *prog.Prog, result *exec.Result) []uint32 {
	if !f.cfg.Features.Edges || found.call >= len(result.Calls) {
		return cover.Keep(found.edges, f.trace(p, result, found.call))
	}
	return cover.Intersect(found.edges, result.Calls[found.call].Edges)
}

// endOf returns how many of a program's calls its findings can depend on. A later call matters only
// if it may have woken one of them.
func endOf(found []finding, result *exec.Result) (end int) {
	for _, each := range found {
		if end = max(end, each.call+1); result.Calls[each.call].Blocked && result.Status != exec.TimedOut {
			return len(result.Calls)
		}
	}
	return end
}
