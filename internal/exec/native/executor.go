// Package native runs programs on longtail's own executor, through memory shared with the guest.
// The guest is hostile: whatever is read from it is copied out first, and then bounded.
package native

import (
	"context"
	"sync/atomic"
	"time"

	"longtail/executor"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

const (
	// Blocked calls cost no time, so only a call that keeps the CPU busy runs into this.
	programTimeout    = 500 * time.Millisecond
	emulationSlowdown = 4

	// The host looks at the rings on a timer. A doorbell would cost the guest an exit and a system
	// call for each batch, and the guest's time is the scarce one.
	minPoll, maxPoll = 250 * time.Microsecond, 4 * time.Millisecond
)

// Executor is a guest with its executor running.
type Executor struct {
	// Sandbox is for the requests that name none. It is set before Run.
	Sandbox string
	// Compat is set, likewise, if its initramfs is for CompatArch.
	Compat bool
	// ScansByItself is set, likewise, for a scan for leaks every so many programs.
	ScansByItself bool

	guest     *qemu.Guest
	source    exec.Source
	root      *rootPage
	rootFrame uint32
	features  uint32
	procs     []*proc
	usage     *Usage
	timeout   time.Duration
	watchdogs vm.Watchdogs
	health    health
	leaks     leakScans
	noise     exec.Noise
	// startsReport may be nil.
	startsReport func(line string) bool
	// tolerate may be nil. AtReport holds the last programs as they were when a report began.
	tolerate func(*exec.Loss) bool
	atReport []exec.Execution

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
		Patience:    e.watchdogs.Patience(),
	}
}

// Unsupported implements exec.Executor.
func (e *Executor) Unsupported(call *prog.Syscall) string {
	if call.Pseudo && !executor.HasPseudoCall(call.CallName) {
		return "the native executor lacks the pseudo-syscall " + call.CallName
	}
	if e.Compat && only64Bit.MatchString(call.CallName) {
		return "the native executor has only the 64-bit form of " + call.CallName
	}
	return ""
}

// Ignore has the guest go on after some reports. It must come before Run.
func (e *Executor) Ignore(noise exec.Noise) {
	e.noise = noise
	e.guest.Console().Except(noise)
}

// Console implements exec.Executor.
func (e *Executor) Console() string { return e.guest.Console().Text() }

// Close implements exec.Executor.
func (e *Executor) Close() error { return e.guest.Close() }

// Run implements exec.Executor. It can be called only once.
func (e *Executor) Run(ctx context.Context, source exec.Source) *exec.Loss {
	e.source = source
	e.leaks.last = time.Now()
	atomic.OrUint32(&e.root.detectorsWanted, e.features&featureRaces)
	var loss *exec.Loss
	if reason := e.serve(ctx); reason != "" {
		loss = e.examine(reason)
	}
	e.guest.Kill()
	recent := e.executions()
	for _, p := range e.procs {
		p.abandon(loss != nil, &e.decoder, source)
	}
	e.handBack()
	if loss != nil {
		loss.Recent = recent
		if e.atReport != nil {
			loss.Recent = e.atReport
		}
	}
	return loss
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
		if e.features&featureLeaks != 0 && pending.request.Prog != nil {
			e.leaks.unscanned = append(e.leaks.unscanned, p.execution(time.Now()))
		}
		p.retire(result.Elapsed)
		e.source.Done(pending.request, result)
	}
	return true
}
