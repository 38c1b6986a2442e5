package exec

import (
	"context"
	"sync"
	"sync/atomic"
)

// Queue is a Source that gives out what is submitted to it, in order. Its zero value is ready.
type Queue struct {
	mu      sync.Mutex
	waiting []*Request
	// length spares the lock, since every guest asks before each program and mostly in vain.
	length atomic.Int64
}

// Submit adds a request.
func (q *Queue) Submit(r *Request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, r)
	q.length.Store(int64(len(q.waiting)))
}

// Next implements Source.
func (q *Queue) Next() *Request {
	if q.length.Load() == 0 {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		return nil
	}
	r := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.length.Store(int64(len(q.waiting)))
	return r
}

// Done implements Source.
func (*Queue) Done(request *Request, result *Result) { request.Done(result) }

// Do submits a request, again if a guest goes down before running it, and waits for what read
// makes of its result. It fails only when ctx ends.
func Do[T any](ctx context.Context, q *Queue, r Request, read func(*Result) T) (T, error) {
	answer := make(chan T, 1)
	r.Done = func(result *Result) {
		if result.Status == NotRun {
			q.Submit(&r)
		} else {
			answer <- read(result)
		}
	}
	q.Submit(&r)
	select {
	case value := <-answer:
		return value, nil
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
