// Package pool is the corpus in memory: which stored program is kept for which edges.
package pool

import (
	"crypto/sha1"
	"log/slog"
	"slices"
	"sync"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/prog"
)

// Listener is told of each change to a pool, one at a time.
type Listener interface {
	Added(*Entry)
	Removed(*Entry)
}

// Config says what a pool holds.
type Config struct {
	Target  *prog.Target
	Enabled []*prog.Syscall
	Store   *corpus.Store
	// Kernel identifies the build that stored signal belongs to.
	Kernel string
	// NoPruning keeps a program even when a later one reaches all that it does.
	NoPruning bool
	Log       *slog.Logger
	Listeners []Listener
}

// Pool is safe for concurrent use.
type Pool struct {
	cfg Config
	// digests has those of the enabled calls, by name.
	digests map[string]uint64
	// kept holds the edges that a stored program reaches.
	kept     *cover.Set
	covering coveringPrograms

	// writing orders the changes. It is apart from mu, since a change can wait for the disk.
	writing sync.Mutex

	mu       sync.Mutex
	byCall   []callEntries
	programs map[[sha1.Size]byte]bool
	counts   Counts
}

type callEntries struct {
	// entries holds those that are kept for the call, oldest first.
	entries []*Entry
	CallCounts
}

// New returns an empty pool; see Load.
func New(cfg Config) *Pool {
	return &Pool{
		cfg: cfg, digests: prog.Digests(cfg.Enabled), kept: cover.NewSet(), covering: newCoveringPrograms(),
		byCall: make([]callEntries, len(cfg.Target.Syscalls)), programs: map[[sha1.Size]byte]bool{},
	}
}

// Counts is the size of a pool.
type Counts struct {
	Programs, Edges int
	// Pruned counts the programs that it has deleted, and Unusable those that do not fit the enabled calls.
	Pruned, Unusable int
}

// Counts returns the pool's size.
func (p *Pool) Counts() Counts {
	p.mu.Lock()
	defer p.mu.Unlock()
	counts := p.counts
	counts.Programs = len(p.programs)
	counts.Edges = p.kept.Len()
	return counts
}

// CallCounts is one call's part of a pool.
type CallCounts struct {
	// Entries counts those that are kept for the call, and Edges their edges. Programs counts all that make it.
	Entries, Edges, Programs int
}

// CallCounts returns one call's part.
func (p *Pool) CallCounts(call *prog.Syscall) CallCounts {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byCall[call.ID].CallCounts
}

// Edges returns those that an entry is now kept for, in rising order.
func (p *Pool) Edges(e *Entry) []uint32 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return e.edges
}

// CanMake reports whether all of a program's calls are enabled.
func (p *Pool) CanMake(calls []*prog.Syscall) bool {
	for _, call := range calls {
		if call == nil {
			return false
		}
		if _, enabled := p.digests[call.Name]; !enabled {
			return false
		}
	}
	return len(calls) > 0
}

func (p *Pool) add(e *Entry) {
	for _, edge := range e.edges {
		p.kept.Add(edge)
	}
	p.mu.Lock()
	own := &p.byCall[e.syscall().ID]
	own.entries = append(own.entries, e)
	own.Entries++
	own.Edges += len(e.edges)
	p.mu.Unlock()
	for _, listener := range p.cfg.Listeners {
		listener.Added(e)
	}
}

// retire takes an entry out. What is queued for it still runs.
func (p *Pool) retire(e *Entry) {
	e.retired = true
	p.mu.Lock()
	own := &p.byCall[e.syscall().ID]
	own.entries = slices.DeleteFunc(own.entries, func(other *Entry) bool { return other == e })
	own.Entries--
	own.Edges -= len(e.edges)
	p.mu.Unlock()
	for _, listener := range p.cfg.Listeners {
		listener.Removed(e)
	}
}

// setStored counts a program among the stored ones, or no longer.
func (p *Pool) setStored(hash [sha1.Size]byte, calls []*prog.Syscall, stored bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.programs[hash] == stored {
		return
	}
	change := 1
	if stored {
		p.programs[hash] = true
	} else {
		delete(p.programs, hash)
		p.counts.Pruned++
		change = -1
	}
	for i, call := range calls {
		if call != nil && !slices.Contains(calls[:i], call) {
			p.byCall[call.ID].Programs += change
		}
	}
}
