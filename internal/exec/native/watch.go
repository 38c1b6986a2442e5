package native

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

// The ways in which a loss is noticed.
const (
	reported   = "the kernel reported a bug"
	exited     = "lost connection to test machine"
	silent     = "no output from test machine"
	unkillable = "a program cannot be killed"
	stopped    = "the executor starts no more programs"
	corrupted  = "the guest corrupted the executor's memory"
)

// quietAfter is how long a program may outlive its timeout before the guest gets no others. They would
// only queue up behind its locks, push its history out of the log, and blur the view of the CPUs.
const quietAfter = 2 * time.Second

// health follows a guest's signs of life.
type health struct {
	heartbeat uint32
	// silence is the time since the last heartbeat, and overdue the longest that a program has outlived its timeout.
	silence, overdue time.Duration
	inspected        bool
	// stolen is the time that the host has kept from the guest, as last read at stolenAt.
	stolen   time.Duration
	stolenAt time.Time
}

// serve returns why the guest is lost, or "" when ctx ends.
func (e *Executor) serve(ctx context.Context) string {
	e.pace = horizon
	timer, last := time.NewTimer(0), time.Now()
	for {
		select {
		case <-e.guest.Console().Alarm():
		case <-e.guest.Down():
		case <-timer.C:
		}
		if reason := downfall(e.guest, e.outlivesReport); reason != "" || ctx.Err() != nil {
			return reason
		}
		// If the host itself was suspended, that time says nothing about the guest.
		passed := min(time.Since(last), time.Second)
		last = time.Now()
		e.usage.sample(e.procs, passed)
		passed -= e.newlyStolen()
		if e.isSilent(passed) {
			return silent
		}
		if reason := e.collectAll(passed); reason != "" {
			return reason
		}
		isScanning, reason := e.tendLeaks()
		if reason != "" {
			return reason
		}
		if e.health.overdue < quietAfter && !isScanning && !e.isSettling() {
			e.feed()
		}
		timer.Reset(min(max(e.pace*slotCount/8, minPoll), maxPoll))
	}
}

// stealInterval is a small part of a program's timeout.
const stealInterval = 50 * time.Millisecond

// newlyStolen tells the guest of the time that a busy host has kept from it, so that no call is blamed for that.
func (e *Executor) newlyStolen() time.Duration {
	h := &e.health
	if time.Since(h.stolenAt) < stealInterval {
		return 0
	}
	before := h.stolen
	h.stolen = max(e.guest.Stolen(), before)
	h.stolenAt = time.Now()
	atomic.StoreUint32(&e.root.stolenMillis, uint32(h.stolen.Milliseconds()))
	return h.stolen - before
}

// downfall says whether a guest has ended, or has begun a report, whose end outlives then waits for.
func downfall(guest *qemu.Guest, outlives func() bool) (reason string) {
	select {
	case <-guest.Down():
		reason = exited
	default:
	}
	select {
	case <-guest.Console().Alarm():
		if outlives() {
			return ""
		}
		return reported
	default:
		return reason
	}
}

// isSilent waits for the kernel's watchdogs, whose reports say far more, unless none of them can run.
func (e *Executor) isSilent(passed time.Duration) bool {
	h := &e.health
	if beat := atomic.LoadUint32(&e.root.heartbeat); beat != h.heartbeat {
		h.heartbeat = beat
		h.silence = 0
		h.inspected = false
		return false
	}
	h.silence += passed
	if h.silence > e.watchdogs.Deafness() && !h.inspected {
		h.inspected = true
		return !e.guest.Inspect().MayYetReport()
	}
	return h.silence > e.watchdogs.Patience()
}

func (e *Executor) collectAll(passed time.Duration) (reason string) {
	e.health.overdue = 0
	for _, p := range e.procs {
		before := p.consumed
		if !e.collect(p) {
			return corrupted
		}
		if p.consumed != before {
			e.guest.Console().Mark()
		}
		overdue := p.stalledFor(passed)
		e.health.overdue = max(e.health.overdue, overdue)
		switch {
		case overdue <= e.watchdogs.Patience():
		case p.isRunning():
			return unkillable
		default:
			reason = stopped
		}
	}
	return reason
}

// examine gathers the evidence about a guest that is lost.
func (e *Executor) examine(reason string) *exec.Loss {
	if reason == leaked {
		return &exec.Loss{Reason: reason, Console: e.leaks.found, State: &vm.State{}}
	}
	loss := &exec.Loss{
		Reason: reason, Stalled: reason == silent || reason == unkillable || reason == stopped, Noise: e.noise,
	}
	// The OOM killer takes only programs, so it can explain a guest that thrashes and nothing else.
	if reason == silent || reason == stopped {
		loss.LastWords = e.guest.Console().SinceMark()
	}
	if reason == unkillable || reason == stopped {
		e.showBlockedTasks()
	}
	loss.Console, loss.State = e.guest.Examine()
	e.decoder.moved.applyToStacks(loss.State)
	if match := failedLine.FindStringSubmatch(loss.Console); match != nil {
		loss.Reason = "executor failed: " + match[1]
		loss.ExecutorFailed = true
	}
	return loss
}

// stacksLimit is many heartbeats. Init may be blocked too.
const stacksLimit = 15 * time.Second

func (e *Executor) showBlockedTasks() {
	e.guest.Console().Mark()
	atomic.StoreUint32(&e.root.stacksWanted, 1)
	for end := e.guest.Now().Add(stacksLimit); e.guest.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		if strings.Contains(e.guest.Console().SinceMark(), "longtail: no more blocked tasks.") {
			return
		}
	}
}
