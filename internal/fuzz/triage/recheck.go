package triage

import (
	"slices"
	"sync"

	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
)

// Rechecks runs each new program once more, at the start of a later guest. Triage sees only a kernel that
// other programs have warmed. It is safe for concurrent use.
type Rechecks struct {
	Signal *feedback.Signal
	Pool   *pool.Pool
	// Disown gets the edges that an entry has not shown. It must be quick.
	Disown func(*pool.Entry, []uint32)

	mu      sync.Mutex
	waiting []*pool.Entry
}

// Added implements pool.Listener.
func (r *Rechecks) Added(e *pool.Entry) {
	if e.Origin == pool.Triaged {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.waiting = append(r.waiting, e)
	}
}

// Removed implements pool.Listener.
func (r *Rechecks) Removed(e *pool.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = slices.DeleteFunc(r.waiting, func(other *pool.Entry) bool { return other == e })
}

// Round is the rechecks of one guest.
type Round struct {
	all *Rechecks
	// left counts the first of the waiting entries that are older than the guest.
	left int
}

// NewRound is for a guest that has just started.
func (r *Rechecks) NewRound() *Round {
	r.mu.Lock()
	defer r.mu.Unlock()
	return &Round{r, len(r.waiting)}
}

// Next returns a request, or nil once the round is over. The newest program goes first, as it had the warmest kernel.
func (round *Round) Next() *exec.Request {
	e := round.take()
	if e == nil {
		return nil
	}
	r, p := round.all, e.Prog()
	edges := r.Pool.Edges(e)
	return &exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: true, Done: func(result *exec.Result) {
		if result.Status != exec.Completed {
			return
		}
		if lost := cover.Without(edges, r.Signal.Shown(edges, p, result, e.Call)); len(lost) > 0 {
			r.Disown(e, lost)
		}
	}}
}

func (round *Round) take() *pool.Entry {
	if round.left == 0 {
		return nil
	}
	r := round.all
	r.mu.Lock()
	defer r.mu.Unlock()
	round.left = min(round.left, len(r.waiting))
	if round.left == 0 {
		return nil
	}
	round.left--
	e := r.waiting[round.left]
	r.waiting = slices.Delete(r.waiting, round.left, round.left+1)
	return e
}
