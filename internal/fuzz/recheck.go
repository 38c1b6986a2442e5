package fuzz

import (
	"encoding/hex"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/exec"
)

// recheck returns the next run of a program that was stored before this guest started, or nil. Triage sees
// only a kernel that other programs have warmed, and a new guest is the chance to see a cold one.
func (s *source) recheck() *exec.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rechecks = min(s.rechecks, len(s.unchecked)); s.rechecks == 0 {
		return nil
	}
	s.rechecks--
	e := s.unchecked[s.rechecks]
	s.unchecked = slices.Delete(s.unchecked, s.rechecks, s.rechecks+1)
	edges := e.edges
	return &exec.Request{Prog: e.prog(), Collect: exec.CollectCoverage, Fresh: true, Done: func(result *exec.Result) {
		if result.Status != exec.Completed {
			return
		}
		shown := s.shownAgain(finding{call: e.call, edges: edges}, e.prog(), result)
		if len(shown) < len(edges) {
			s.jobs.Go(func() { s.disown(e, shown) })
		}
	}}
}

// disown leaves an entry with only some of its edges.
func (f *Fuzzer) disown(e *entry, shown []uint32) {
	f.keeping.Lock()
	defer f.keeping.Unlock()
	if e.retired {
		return
	}
	lost := slices.DeleteFunc(slices.Clone(e.edges), func(edge uint32) bool { return slices.Contains(shown, edge) })
	pruned, err := f.cfg.Store.Disown(f.cfg.Kernel, corpus.Claim{Hash: hex.EncodeToString(e.hash[:]), Call: e.call}, lost)
	if err != nil {
		f.stop(err)
		return
	}
	for _, edge := range lost {
		f.kept.Remove(edge)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	call := e.prog().Calls[e.call].Meta
	f.calls[call.ID].Coverage -= len(lost)
	if e.edges = shown; len(shown) == 0 {
		f.retire(e, call)
	}
	if pruned {
		f.uncountProgram(e.hash, e.prog().Syscalls())
	}
}
