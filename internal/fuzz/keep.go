package fuzz

import (
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// keeper is a program on its way into the corpus. Its record has one signal.
type keeper struct {
	corpus.Record
	p         *prog.Prog
	succeeded bool
	// subsumed holds the entries all of whose edges it reaches too.
	subsumed []*entry
	// followed is set if another machine tries its hints, faults and rivals.
	followed bool
}

// keep stores a program for those of its edges that no other is kept for, and in the place of the
// entries that it subsumes. It reports whether there were such edges.
func (f *Fuzzer) keep(k keeper) bool {
	f.keeping.Lock()
	defer f.keeping.Unlock()
	signal, calls, hash := &k.Signals[0], k.p.Syscalls(), sha1.Sum([]byte(k.Text))
	if signal.Edges = slices.DeleteFunc(slices.Clone(signal.Edges), f.kept.Has); len(signal.Edges) == 0 {
		return false
	}
	k.subsumed = slices.DeleteFunc(k.subsumed, func(e *entry) bool { return e.retired })
	// The store has one claim for each call of a program, however many signals make it up.
	var claims []corpus.Claim
	for _, e := range k.subsumed {
		signal.Edges, claims = append(signal.Edges, e.edges...), append(claims, corpus.Claim{Hash: hex.EncodeToString(e.hash[:]), Call: e.call})
		f.cfg.Log.Debug("replacing a program", "hash", claims[len(claims)-1].Hash)
	}
	slices.Sort(signal.Edges)
	k.Blocks = f.witnesses.add(k.Blocks)
	pruned, err := f.cfg.Store.Replace(f.cfg.Kernel, k.Record, claims)
	if err != nil {
		f.stop(err)
		return false
	}
	f.cfg.Log.Debug("saved a program", "hash", hex.EncodeToString(hash[:]))
	f.planner.Learn(k.Text, calls, signal.Call, k.succeeded)
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, e := range k.subsumed {
		if f.retire(e, calls[signal.Call]); slices.Contains(pruned, claims[i].Hash) {
			f.uncountProgram(e.hash, e.prog().Syscalls())
		}
	}
	f.countProgram(k.Text, calls)
	// Parsed programs take many times the memory of their text, and most are seldom picked again.
	if e := f.admit(f.lazily(k.Text, calls), hash, calls, *signal); !k.followed {
		f.followUp(e.area, e)
		f.unchecked = append(f.unchecked, e)
	}
	return true
}

// A program may take the place of one that is this much simpler. Without a bound, the corpus would
// drift towards long, slow programs that each reach a little of everything.
const extraCalls, costFactor, costSlack = 1, 2, time.Millisecond

// subsumedBy returns the entries that a call of a program makes needless, given the edges that it reaches.
func (f *Fuzzer) subsumedBy(p *prog.Prog, text string, call int, cost time.Duration, edges []uint32) (subsumed []*entry) {
	if f.focus != nil || f.cfg.NoExploring {
		return nil
	}
	hash := sha1.Sum([]byte(text))
	edges = slices.Sorted(slices.Values(edges))
	isMissed := func(edge uint32) bool {
		_, ok := slices.BinarySearch(edges, edge)
		return !ok
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	entries := f.calls[p.Calls[call].Meta.ID].entries
	// A call's first program is its plainest example, which the planner and the model build on.
	for _, e := range entries[min(len(entries), 1):] {
		if e.hash != hash && len(p.Calls) <= e.length+extraCalls && cost <= costFactor*e.cost+costSlack && !slices.ContainsFunc(e.edges, isMissed) &&
			!slices.ContainsFunc(entries, func(twin *entry) bool { return twin != e && twin.hash == e.hash }) {
			subsumed = append(subsumed, e)
		}
	}
	return subsumed
}

// confirmed returns those of the entries whose edges one more run of a call shows again.
func (f *triage) confirmed(p *prog.Prog, call int, entries []*entry) (still []*entry) {
	if len(entries) == 0 {
		return nil
	}
	var found []finding
	for _, e := range entries {
		found = append(found, finding{call: call, edges: e.edges})
	}
	for i, kept := range f.rerun(p, found, false).kept {
		if len(kept) == len(entries[i].edges) {
			still = append(still, entries[i])
		}
	}
	return still
}

// retire takes an entry out of the corpus. What is queued for it still runs. The caller holds both locks.
func (f *Fuzzer) retire(e *entry, call *prog.Syscall) {
	state, a := &f.calls[call.ID], e.area
	state.entries = slices.DeleteFunc(state.entries, func(other *entry) bool { return other == e })
	state.Inputs, state.Coverage, e.retired = state.Inputs-1, state.Coverage-len(e.edges), true
	i := slices.Index(a.entries, e)
	a.entries, a.turns = slices.Delete(a.entries, i, i+1), slices.Delete(a.turns, i, i+1)
}

// edgesOf returns all edges of one call.
func (f *Fuzzer) edgesOf(p *prog.Prog, result *exec.Result, call int) []uint32 {
	if f.cfg.Features.Edges {
		return slices.Clone(result.Calls[call].Edges)
	}
	return cover.Edges(f.trace(p, result, call))
}
