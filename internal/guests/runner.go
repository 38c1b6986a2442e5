package guests

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"longtail/internal/corpus"
	"longtail/internal/cover/codemap"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
)

// Runner runs chosen programs in one guest, and replaces the guest if one of them brings it down.
type Runner struct {
	guests *Launcher
	index  int
	queue  *exec.Queue
	// executor is the latest guest's.
	executor exec.Executor
	expected atomic.Pointer[string]
	// guest ends, with its loss in lost, when the guest does.
	guest context.Context
	stop  context.CancelFunc
	lost  chan *exec.Loss

	// code is read when a verdict first needs it.
	code     *codemap.Map
	readCode sync.Once
}

// NewRunner boots a guest. It lasts until ctx ends or Close is called.
func NewRunner(ctx context.Context, cfg Config, log *slog.Logger) (*Runner, error) {
	guests, executor, err := Launch(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	r := &Runner{guests: guests}
	r.serve(ctx, executor)
	return r, nil
}

// Runner returns one that takes the place of the guest with an index, and starts it when it is needed.
// It is ended with Renew, not with Close.
func (l *Launcher) Runner(index int) *Runner { return &Runner{guests: l, index: index} }

func (r *Runner) serve(ctx context.Context, executor exec.Executor) {
	r.guest, r.stop = context.WithCancel(ctx)
	r.queue = &exec.Queue{}
	r.executor = executor
	if own, ok := executor.(*native.Executor); ok {
		own.Ignore(r.noise())
	}
	r.lost = make(chan *exec.Loss, 1)
	go func() {
		loss := executor.Run(r.guest, r.queue)
		executor.Close()
		r.stop()
		r.lost <- loss
	}()
}

// Run runs one request, and passes its result to read. If the guest goes down first, read is not
// called and the crash is returned.
func (r *Runner) Run(ctx context.Context, request exec.Request, read func(*exec.Result)) (*crash.Report, error) {
	if err := r.revive(ctx); err != nil {
		return nil, err
	}
	ran, _ := exec.Do(r.guest, r.queue, request, func(result *exec.Result) bool {
		if result.Status != exec.Lost {
			read(result)
		}
		return result.Status != exec.Lost
	})
	if ran && r.guests.Leaks {
		r.scanLeaks()
		ran = r.guest.Err() == nil
	}
	if ran {
		return nil, nil
	}
	<-r.guest.Done()
	return r.endGuest(), ctx.Err()
}

// RunAll runs requests as fast as the guest takes them. Each one's Done is called once, and not
// with exec.NotRun, unless there is an error.
func (r *Runner) RunAll(ctx context.Context, requests []exec.Request) error {
	done, left := make([]bool, len(requests)), len(requests)
	for left > 0 {
		if err := cmp.Or(ctx.Err(), r.revive(ctx)); err != nil {
			return err
		}
		finished := make(chan struct{})
		for i, request := range requests {
			request.Done = func(result *exec.Result) {
				if result.Status == exec.NotRun {
					return
				}
				requests[i].Done(result)
				done[i] = true
				left--
				if left == 0 {
					close(finished)
				}
			}
			if !done[i] {
				r.queue.Submit(&request)
			}
		}
		select {
		case <-finished:
		case <-r.guest.Done():
			r.endGuest()
		}
	}
	return nil
}

func (r *Runner) revive(ctx context.Context) error {
	if r.lost != nil {
		return nil
	}
	executor, err := r.guests.Start(ctx, r.index)
	if err == nil {
		r.serve(ctx, executor)
	}
	return err
}

// Close stops the guest, and returns its crash if it has had one that Run has not returned.
func (r *Runner) Close() *crash.Report {
	defer r.guests.Close()
	return r.endGuest()
}

func (r *Runner) endGuest() *crash.Report { return r.outcomeOf(r.stopGuest()).Report }

// stopGuest returns the guest's loss, if it has gone down by itself.
func (r *Runner) stopGuest() *exec.Loss {
	if r.lost == nil {
		return nil
	}
	r.stop()
	loss := <-r.lost
	r.lost = nil
	return loss
}

// Renew ends the runner's guest, so that the next program has a new one.
func (r *Runner) Renew() { r.stopGuest() }

// StoredEdges returns the edges that a store's programs are kept for on the runner's kernel.
func (r *Runner) StoredEdges(store *corpus.Store) (edges []uint32, err error) {
	identity, err := KernelIdentity(r.guests.Kernel, r.guests.features, r.guests.Modules...)
	if err != nil {
		return nil, err
	}
	records, err := store.Records(identity)
	for _, record := range records {
		for _, signal := range record.Signals {
			edges = append(edges, signal.Edges...)
		}
	}
	return edges, err
}
