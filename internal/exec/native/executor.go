// Package native runs programs on longtail's own executor, through memory shared with the guest.
// The guest is hostile: whatever is read from it is copied out first, and then bounded.
package native

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"longtail/executor"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/vm"
)

const (
	// Blocked calls cost no time, so only a call that keeps the CPU busy runs into this.
	programTimeout    = 500 * time.Millisecond
	emulationSlowdown = 4

	// silenceLimit is forty heartbeats. A kernel that does not preempt can skip several in one call.
	silenceLimit = 10 * time.Second
	// stallLimit leaves the kernel time to report a hung task or a lockup itself, which says far more.
	stallLimit = 40 * time.Second

	// The host looks at the rings on a timer. A doorbell would cost the guest an exit and a system
	// call for each batch, and the guest's time is the scarce one.
	minPoll, maxPoll = 250 * time.Microsecond, 4 * time.Millisecond
)

// Executor is a guest with its executor running.
type Executor struct {
	// Sandbox is for the requests that name none. It is set before Run.
	Sandbox string

	guest     *vm.Guest
	root      *rootPage
	rootFrame uint32
	features  uint32
	procs     []*proc
	usage     *Usage
	timeout   time.Duration

	// Once the guest explores, which is to run tolerant requests, its first proc is kept for the
	// others. That one's network then seldom needs renewing.
	explores bool
	// These wait for room in a proc.
	strict, tolerant []*exec.Request

	encoded []byte
	decoder decoder
	// pace is a running mean of the time that a program takes.
	pace time.Duration
}

// Features implements exec.Executor.
func (e *Executor) Features() exec.Features {
	return exec.Features{
		Coverage:    e.features&featureCoverage != 0,
		Comparisons: e.features&featureComparisons != 0,
		Faults:      e.features&featureFaults != 0,
	}
}

// Unsupported implements exec.Executor.
func (e *Executor) Unsupported(call *prog.Syscall) string {
	if call.Pseudo && !executor.HasPseudoCall(call.CallName) {
		return "the native executor lacks the pseudo-syscall " + call.CallName
	}
	return ""
}

// Console implements exec.Executor.
func (e *Executor) Console() string { return e.guest.Console.Text() }

// Close implements exec.Executor.
func (e *Executor) Close() error { return e.guest.Close() }

// Run implements exec.Executor. It can be called only once.
func (e *Executor) Run(ctx context.Context, source exec.Source) *exec.Loss {
	reason := e.serve(ctx, source)
	loss := &exec.Loss{Reason: reason, Unkillable: reason == unkillable}
	if reason != "" {
		loss.State = e.guest.InspectIfSilent()
	}
	e.guest.Kill()
	loss.Console = e.guest.Console.Text()
	for _, p := range e.procs {
		e.collect(p)
		loss.Recent = append(loss.Recent, p.abandon(reason != "")...)
	}
	for _, waiting := range slices.Concat(e.strict, e.tolerant) {
		waiting.Done(&exec.Result{Status: exec.NotRun})
	}
	if reason == "" {
		return nil
	}
	if match := failedLine.FindStringSubmatch(loss.Console); match != nil {
		loss.Reason, loss.ExecutorFailed = "executor failed: "+match[1], true
	}
	slices.SortStableFunc(loss.Recent, func(a, b exec.Execution) int { return a.Started.Compare(b.Started) })
	return loss
}

const unkillable = "a program cannot be killed"

// serve returns why the guest is lost, or "" when ctx ends.
func (e *Executor) serve(ctx context.Context, source exec.Source) string {
	e.pace = horizon
	var heartbeat uint32
	silence, patience := time.Duration(0), silenceLimit
	timer, last := time.NewTimer(0), time.Now()
	for {
		select {
		case <-e.guest.Console.Alarm():
			vm.AwaitReport(e.guest.Exited())
			return "the kernel reported a bug"
		case <-e.guest.Exited():
			return "lost connection to test machine"
		case <-timer.C:
		}
		if ctx.Err() != nil {
			return ""
		}
		// If the host itself was suspended, that time says nothing about the guest.
		passed := min(time.Since(last), time.Second)
		last = time.Now()
		e.usage.sample(atomic.LoadUint32(&e.root.activity), passed)
		if beat := atomic.LoadUint32(&e.root.heartbeat); beat != heartbeat {
			heartbeat, silence, patience = beat, 0, silenceLimit
		} else if silence += passed; silence > patience {
			if patience == stallLimit || !e.guest.Inspect().MayYetReport() {
				return "no output from test machine"
			}
			patience = stallLimit
		}
		for _, p := range e.procs {
			if !e.collect(p) {
				return "the guest corrupted the executor's memory"
			}
			if stalled := p.stalledFor(passed) > stallLimit; stalled && p.isRunning() {
				return unkillable
			} else if stalled {
				return "the executor starts no more programs"
			}
		}
		e.feed(source)
		timer.Reset(min(max(e.pace*slotCount/8, minPoll), maxPoll))
	}
}

// collect delivers a proc's finished requests. It returns false if the ring makes no sense.
func (e *Executor) collect(p *proc) bool {
	count := atomic.LoadUint32(&p.counters.finished) - p.consumed
	if count > p.inFlight() {
		return false
	}
	for range count {
		pending := p.oldest()
		result := e.decoder.decode(p, pending)
		e.pace += (result.Elapsed/time.Duration(len(e.procs)) - e.pace) / 32
		p.retire(result.Elapsed)
		pending.request.Done(result)
	}
	return true
}
