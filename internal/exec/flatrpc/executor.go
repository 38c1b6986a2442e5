package flatrpc

import (
	"bufio"
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc/wire"
	"longtail/internal/vm"
)

// Executor is a machine with syz-executor running and connected.
type Executor struct {
	Profile *Profile

	machine  *Machine
	checkout *Checkout
	opts     Options
	reader   *bufio.Reader

	// outbox holds the messages that wait for the connection.
	outbox  [][]byte
	lastID  int64
	pending map[int64]*pending
	recent  [MaxProcs][]exec.Execution
}

type pending struct {
	*exec.Request
	started bool
}

// recentKept is how many programs of each proc a crash log shows.
const recentKept = 16

// failure matches the last words of syz-executor, or of the init that starts it.
var failure = regexp.MustCompile(`SYZFAIL: .*|executor failed: .*`)

// Console implements exec.Executor.
func (e *Executor) Console() string { return e.machine.Console().Text() }

// Close implements exec.Executor.
func (e *Executor) Close() error { return e.machine.Close() }

// Run implements exec.Executor. It can be called only once.
func (e *Executor) Run(ctx context.Context, source exec.Source) *exec.Loss {
	e.pending = map[int64]*pending{}
	reason := e.serve(ctx, source)
	if reason != "" {
		vm.AwaitReport(e.machine.Down())
	}
	for _, id := range slices.Sorted(maps.Keys(e.pending)) {
		status := exec.NotRun
		if reason != "" && e.pending[id].started {
			status = exec.Lost
		}
		source.Done(e.pending[id].Request, &exec.Result{Status: status})
	}
	if reason == "" {
		return nil
	}
	loss := &exec.Loss{Reason: reason, Recent: slices.Concat(e.recent[:]...)}
	loss.LastWords = e.machine.Console().SinceMark()
	loss.Console, loss.State = e.machine.Examine()
	if match := failure.FindString(loss.Console); match != "" {
		loss.Reason = match
		loss.ExecutorFailed = true
	}
	slices.SortFunc(loss.Recent, func(a, b exec.Execution) int { return a.Started.Compare(b.Started) })
	return loss
}

// pump moves messages on goroutines of their own, so that a machine that stops reading or writing
// cannot stop the loop that would notice.
func (e *Executor) pump(ctx context.Context) (out chan<- []byte, in <-chan guestMessage, broken <-chan error) {
	outgoing, incoming, errs := make(chan []byte), make(chan guestMessage), make(chan error, 2)
	go func() {
		for message := range outgoing {
			if _, err := e.machine.conn.Write(message); err != nil {
				errs <- err
				return
			}
		}
	}()
	go func() {
		for {
			message, err := exchange(e, nil, decodeGuestMessage)
			if err != nil {
				errs <- err
				return
			}
			select {
			case incoming <- message:
			case <-ctx.Done():
				return
			}
		}
	}()
	return outgoing, incoming, errs
}

// serve returns why the machine is lost, or "" when ctx ends.
func (e *Executor) serve(ctx context.Context, source exec.Source) string {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	outgoing, incoming, broken := e.pump(ctx)
	defer close(outgoing)
	// The executor gives up on a proc after three program timeouts, and then has a sandbox to set up.
	silenceLimit := 3*e.opts.ProgramTimeout + max(time.Minute, e.machine.watchdogs.Patience())
	heard, ticks := time.Now(), time.Tick(20*time.Millisecond)
	for ctx.Err() == nil {
		if len(e.pending) == 0 {
			heard = time.Now()
		} else if time.Since(heard) > silenceLimit {
			return "no output from test machine"
		}
		e.feed(source)
		var out chan<- []byte
		var next []byte
		if len(e.outbox) > 0 {
			out = outgoing
			next = e.outbox[0]
		}
		select {
		case out <- next:
			e.outbox = e.outbox[1:]
		case message := <-incoming:
			heard = time.Now()
			e.handle(message, source)
		case err := <-broken:
			if errors.Is(err, errMalformed) {
				return errMalformed.Error()
			}
			return "lost connection to test machine"
		case <-e.machine.Down():
			return "lost connection to test machine"
		case <-e.machine.Console().Alarm():
			return "the kernel reported a bug"
		case <-ticks:
		}
	}
	select {
	case <-e.machine.Console().Alarm():
		return "the kernel reported a bug"
	default:
		return ""
	}
}

// feed keeps two requests waiting for each proc, besides the one that it runs.
func (e *Executor) feed(source exec.Source) {
	for len(e.pending) < 3*e.opts.Procs && len(e.outbox) < 3*e.opts.Procs {
		request := source.Next()
		if request == nil {
			return
		}
		e.lastID++
		message, err := e.encode(e.lastID, request)
		if err != nil {
			source.Done(request, &exec.Result{Status: exec.Refused, Err: err})
			continue
		}
		e.pending[e.lastID], e.outbox = &pending{Request: request}, append(e.outbox, message)
	}
}

func (e *Executor) handle(m guestMessage, source exec.Source) {
	// Messages about a request can still come after it was reported as hung.
	request := e.pending[m.id]
	switch {
	case request == nil:
	case m.kind == wire.NewsStarted && request.Prog != nil:
		request.started = true
		recent := append(e.recent[m.proc],
			exec.Execution{Prog: request.Prog, Proc: m.proc, ID: int(m.id), Started: time.Now()})
		e.recent[m.proc] = recent[max(len(recent)-recentKept, 0):]
	case m.kind == wire.NewsResult:
		delete(e.pending, m.id)
		e.machine.Console().Mark()
		result, signal := e.decode(request.Request, m)
		// The executor learns no signal by itself, and would send the same edges for ever. Those of a
		// program that timed out are not triaged, and must come again.
		if request.OnlyNew && result.Status != exec.TimedOut && len(signal) > 0 && e.Profile.features.Coverage {
			e.outbox = append(e.outbox, packOrder(wire.OrderKnownSignal, &wire.KnownSignalT{Signal: signal}))
		}
		source.Done(request.Request, result)
	}
}
