package pool

import (
	"crypto/sha1"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/prog"
)

// Candidate is a program on its way into the corpus. Its record has one signal.
type Candidate struct {
	corpus.Record
	Calls     []*prog.Syscall
	Origin    Origin
	Succeeded bool
	// Subsumed holds the entries all of whose edges it reaches too.
	Subsumed []*Entry
}

// Keep stores a program for those of its edges that no other is kept for, and in the place of the
// entries that it subsumes. It reports whether there were such edges.
func (p *Pool) Keep(c Candidate) (bool, error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	signal := c.Signals[0]
	signal.Edges = slices.DeleteFunc(slices.Clone(signal.Edges), p.kept.Has)
	if len(signal.Edges) == 0 {
		return false, nil
	}
	subsumed := slices.DeleteFunc(c.Subsumed, func(e *Entry) bool { return e.retired })
	var claims []corpus.Claim
	for _, e := range subsumed {
		signal.Edges = append(signal.Edges, e.edges...)
		claims = append(claims, e.claim())
		p.cfg.Log.Debug("replacing a program", "hash", e.claim().Hash)
	}
	slices.Sort(signal.Edges)
	c.Signals = []corpus.Signal{signal}
	c.Blocks = p.covering.add(c.Blocks)
	pruned, err := p.cfg.Store.Replace(p.cfg.Kernel, c.Record, claims)
	if err != nil {
		return false, err
	}
	for i, e := range subsumed {
		p.retire(e)
		if slices.Contains(pruned, claims[i].Hash) {
			p.setStored(e.hash, e.Calls, false)
		}
	}
	e := NewEntry(p.cfg.Target, c.Text, c.Calls, signal)
	e.Origin = c.Origin
	e.Succeeded = c.Succeeded
	p.cfg.Log.Debug("saved a program", "hash", e.claim().Hash)
	p.setStored(e.hash, e.Calls, true)
	p.add(e)
	return true, nil
}

// Disown takes edges from an entry. With its last one, the entry goes.
func (p *Pool) Disown(e *Entry, lost []uint32) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if e.retired {
		return nil
	}
	p.cfg.Log.Debug("narrowing a program", "hash", e.claim().Hash, "edges", lost)
	pruned, err := p.cfg.Store.Disown(p.cfg.Kernel, e.claim(), lost)
	if err != nil {
		return err
	}
	for _, edge := range lost {
		p.kept.Remove(edge)
	}
	left := cover.Without(e.edges, lost)
	p.mu.Lock()
	p.byCall[e.syscall().ID].Edges -= len(e.edges) - len(left)
	e.edges = left
	p.mu.Unlock()
	if len(left) == 0 {
		p.retire(e)
	}
	if pruned {
		p.setStored(e.hash, e.Calls, false)
	}
	return nil
}

// MarkTried notes that a stored program has been run on this kernel, and is kept for nothing there.
// One that is needless is deleted, unless it was imported or another kernel has a use for it.
func (p *Pool) MarkTried(text string, needless bool) error {
	p.writing.Lock()
	defer p.writing.Unlock()
	signal := corpus.Signal{Call: -1}
	if needless {
		signal.Call = 0
	}
	pruned, err := p.cfg.Store.Replace(p.cfg.Kernel, corpus.Record{Text: text, Signals: []corpus.Signal{signal}}, nil)
	if len(pruned) > 0 {
		p.setStored(sha1.Sum([]byte(text)), p.cfg.Target.CallsIn(text), false)
	}
	return err
}
