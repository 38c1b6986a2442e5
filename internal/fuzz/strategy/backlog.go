package strategy

import (
	"math/rand/v2"
	"sync"

	"longtail/internal/fuzz/schedule"
)

// perArea holds a strategy's state for each area. Its zero value is ready.
type perArea[T any] struct{ states sync.Map }

func (p *perArea[T]) of(area *schedule.Area) *T {
	state, ok := p.states.Load(area)
	if !ok {
		state, _ = p.states.LoadOrStore(area, new(T))
	}
	return state.(*T)
}

// backlog is work that waits. Its zero value is ready, and it is safe for concurrent use.
type backlog[T any] struct {
	mu    sync.Mutex
	items []T
}

func (b *backlog[T]) add(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = append(b.items, item)
}

// take removes any item: a queue that is never drained must not starve its oldest or newest.
func (b *backlog[T]) take(rnd *rand.Rand) (item T, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.items) == 0 {
		return item, false
	}
	i, last := rnd.IntN(len(b.items)), len(b.items)-1
	item = b.items[i]
	b.items[i] = b.items[last]
	b.items = b.items[:last]
	return item, true
}
