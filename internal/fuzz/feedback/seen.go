package feedback

import (
	"sync"

	"longtail/internal/cover"
)

// Seen is the edges that are new no longer. It is safe for concurrent use.
type Seen struct {
	*cover.Set
	// deferred holds the edges that came with new blocks, and were put back.
	deferred *cover.Set

	mu         sync.Mutex
	flakyCount map[uint32]uint8
}

// NewSeen returns an empty set.
func NewSeen() *Seen {
	return &Seen{Set: cover.NewSet(), deferred: cover.NewSet(), flakyCount: map[uint32]uint8{}}
}

// PutBack lets a finding be found again, at no cost to its edges' retries.
func (f Finding) PutBack() {
	for _, edge := range f.Edges {
		f.Seen.Remove(edge)
		if f.Blocks > 0 {
			f.Seen.deferred.Add(edge)
		}
	}
}

// WithDeferred counts a block for a finding whose blocks were new when it was put back.
func (f Finding) WithDeferred() Finding {
	for _, edge := range f.Edges {
		if f.Seen.deferred.Remove(edge) {
			f.Blocks = max(f.Blocks, 1)
		}
	}
	return f
}

// Retries is how often an edge that did not show again can be found anew: it may belong to another program.
const Retries = 2

// Flaky takes out those of the edges that have a retry left.
func (s *Seen) Flaky(edges []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, edge := range edges {
		if s.flakyCount[edge] < Retries {
			s.flakyCount[edge]++
			s.Remove(edge)
		}
	}
}
