package pool

import (
	"crypto/sha1"
	"slices"
	"time"

	"longtail/internal/cover"
)

// Holder is what pruning needs to know of a program, and of the edges that one of its calls is kept for.
type Holder[Hash comparable] struct {
	Hash  Hash
	Calls int
	Cost  time.Duration
	Edges []uint32
}

// A program may take the place of one that is this much simpler. Without a bound, the corpus would
// drift towards long, slow programs that each reach a little of everything.
const extraCalls, costFactor, costSlack = 1, 2, time.Millisecond

// Subsumed returns those of a call's programs, oldest first, that a newer one makes needless.
func Subsumed[T any, Hash comparable](held []T, newer Holder[Hash], holderOf func(T) Holder[Hash]) (subsumed []T) {
	reached := slices.Sorted(slices.Values(newer.Edges))
	isMissed := func(edge uint32) bool { return !cover.Contains(reached, edge) }
	// A call's first program is its plainest example, which the planner and the model build on.
	for i := 1; i < len(held); i++ {
		old := holderOf(held[i])
		isSimpler := newer.Calls > old.Calls+extraCalls || newer.Cost > costFactor*old.Cost+costSlack
		if old.Hash == newer.Hash || isSimpler || slices.ContainsFunc(old.Edges, isMissed) {
			continue
		}
		// The store has one claim for each call of a program, however many signals make it up.
		isTwin := func(other T) bool { return holderOf(other).Hash == old.Hash }
		if !slices.ContainsFunc(held[:i], isTwin) && !slices.ContainsFunc(held[i+1:], isTwin) {
			subsumed = append(subsumed, held[i])
		}
	}
	return subsumed
}

// SubsumedBy returns the entries that a candidate makes needless, given all the edges that its call reaches.
func (p *Pool) SubsumedBy(c Candidate, reached []uint32) []*Entry {
	if p.cfg.NoPruning {
		return nil
	}
	type holder = Holder[[sha1.Size]byte]
	signal := c.Signals[0]
	newer := holder{sha1.Sum([]byte(c.Text)), len(c.Calls), signal.Cost, reached}
	p.mu.Lock()
	defer p.mu.Unlock()
	return Subsumed(p.byCall[c.Calls[signal.Call].ID].entries, newer, func(e *Entry) holder {
		return holder{e.hash, len(e.Calls), e.Cost, e.edges}
	})
}
