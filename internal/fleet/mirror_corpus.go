package fleet

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/pool"
)

// reach is what the server's programs cover of one kernel.
type reach struct {
	edges, blocks map[uint32]bool
	unsaved       bool
	// byCall holds the claims for each call, oldest first.
	byCall map[string][]*claim
}

// claim is the edges that a program is kept for.
type claim struct {
	corpus.Claim
	edges []uint32
	calls int
	cost  time.Duration
}

// The server has no descriptions, and needs only the names.
var callName = regexp.MustCompile(`(?m)^[ \t]*(?:r\d+[ \t]*=[ \t]*)?([\w$]+)\(`)

// claimOf returns "" for a signal that names no call of its program.
func claimOf(text string, signal corpus.Signal) (call string, c *claim) {
	calls := callName.FindAllStringSubmatch(text, -1)
	if signal.Call >= 0 && signal.Call < len(calls) {
		call = strings.Clone(calls[signal.Call][1])
	}
	return call, &claim{corpus.Claim{Hash: corpus.Hash(text), Call: signal.Call}, signal.Edges, len(calls), signal.Cost}
}

// reachOf reads what is stored for a kernel when it is first wanted. The caller holds the lock.
func (m *mirror) reachOf(kernel string) (*reach, error) {
	if r := m.kernels[kernel]; r != nil {
		return r, nil
	}
	if len(m.kernels) >= corpus.KernelsKept {
		clear(m.kernels)
	}
	r := &reach{edges: map[uint32]bool{}, blocks: map[uint32]bool{}, byCall: map[string][]*claim{}}
	store := m.into.Store()
	// Those of programs that have been pruned are only there.
	blocks, err := fuzz.LoadBlocks(store, kernel)
	r.add(corpus.Record{Blocks: blocks})
	if err := errors.Join(err, store.EachRecord(kernel, r.add)); err != nil {
		return nil, err
	}
	m.kernels[kernel] = r
	return r, nil
}

func (r *reach) add(record corpus.Record) {
	for _, signal := range record.Signals {
		for _, edge := range signal.Edges {
			r.edges[edge] = true
		}
		if call, c := claimOf(record.Text, signal); call != "" && len(signal.Edges) > 0 {
			r.byCall[call] = append(r.byCall[call], c)
		}
	}
	for _, block := range record.Blocks {
		r.unsaved = r.unsaved || !r.blocks[block]
		r.blocks[block] = true
	}
}

func (c *claim) holder() pool.Holder[string] {
	return pool.Holder[string]{Hash: c.Hash, Calls: c.calls, Cost: c.cost, Edges: c.edges}
}

// takeOver removes and returns the claims that a record makes needless.
func (r *reach) takeOver(record corpus.Record) []*claim {
	call, newer := claimOf(record.Text, record.Signals[0])
	claims := r.byCall[call]
	subsumed := pool.Subsumed(claims, newer.holder(), (*claim).holder)
	r.byCall[call] = slices.DeleteFunc(claims, func(c *claim) bool { return slices.Contains(subsumed, c) })
	return subsumed
}

// keepPrograms stores those that have a new edge, each in the place of those that it subsumes.
func (m *mirror) keepPrograms(found []fuzz.Shared, _ uint64) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer func() {
		// The programs come again, and must then still be new.
		if err != nil {
			clear(m.kernels)
		}
	}()
	var kept []corpus.Finding
	for _, s := range found {
		r, err := m.reachOf(s.Kernel)
		if err != nil {
			return err
		}
		signal := &s.Signals[0]
		edges := slices.DeleteFunc(slices.Clone(signal.Edges), func(edge uint32) bool { return r.edges[edge] })
		if len(edges) == 0 {
			continue
		}
		for _, old := range r.takeOver(s.Record) {
			edges = append(edges, old.edges...)
			s.Claims = append(s.Claims, old.Claim)
		}
		signal.Edges = edges
		r.add(s.Record)
		kept = append(kept, s.Finding)
	}
	pruned, err := m.into.Store().ReplaceAll(kept)
	m.pruned += len(pruned)
	return err
}
