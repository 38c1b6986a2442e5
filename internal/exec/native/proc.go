package native

import (
	"slices"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
)

// pending is a request that a proc has been given.
type pending struct {
	slotRequest
	request *exec.Request
}

func (p pending) timeout() time.Duration { return time.Duration(p.timeoutMillis) * time.Millisecond }

// recentKept is how many finished programs of each proc a crash log shows. The bug that a crash
// shows was often set up by an earlier program.
const recentKept = 64

// proc is the host's end of one ring. It keeps its own counts, and trusts none of the guest's.
type proc struct {
	id       int
	ring     region
	counters *ringCounters
	traces   [maxThreads]region
	remote   region

	pending             [slotCount]pending
	submitted, consumed uint32
	stalled             time.Duration
	recent              [recentKept]exec.Execution
}

func (p *proc) inFlight() uint32 { return p.submitted - p.consumed }

func (p *proc) oldest() pending { return p.pending[p.consumed%slotCount] }

func slotOffset(request uint32) int { return slotsOffset + int(request%slotCount)*slotSize }

func (p *proc) readSlot(to *slot) { p.ring.read(bytesAt(to), slotOffset(p.consumed)) }

// hotBytes is how much of the data ring is used when it can be. Each page costs a new worker a fault.
const hotBytes = 64 << 10

// findRoom returns an offset in the data ring at which size bytes are free.
func (p *proc) findRoom(size uint32) (offset uint32, ok bool) {
	if p.inFlight() == 0 {
		return 0, true
	}
	newest := p.pending[(p.submitted-1)%slotCount]
	tail, end := p.oldest().offset, newest.offset+newest.size
	switch {
	case newest.offset < tail:
		return end, end+size <= tail
	case end+size > hotBytes && tail >= max(size, hotBytes/2), end+size > dataBytes:
		return 0, size <= tail
	}
	return end, true
}

func (p *proc) submit(request *exec.Request, header slotRequest, data []byte) (ok bool) {
	header.offset, ok = p.findRoom(header.size)
	if !ok {
		return false
	}
	p.ring.write(data, dataOffset+int(header.offset))
	p.ring.write(bytesAt(&header), slotOffset(p.submitted))
	p.pending[p.submitted%slotCount] = pending{header, request}
	p.submitted++
	atomic.StoreUint32(&p.counters.submitted, p.submitted)
	return true
}

func (p *proc) execution(started time.Time) exec.Execution {
	return exec.Execution{Prog: p.oldest().request.Prog, Proc: p.id, ID: int(p.consumed), Started: started}
}

// retire frees the oldest request's slot, data and trace for the guest to reuse.
func (p *proc) retire(elapsed time.Duration) {
	// Results arrive in batches, so their order is surer than their clocks.
	started := time.Now().Add(-elapsed)
	if previous := p.recent[(p.consumed-1)%recentKept].Started; started.Before(previous) {
		started = previous
	}
	p.recent[p.consumed%recentKept] = p.execution(started)
	p.consumed++
	p.stalled = 0
	atomic.StoreUint32(&p.counters.consumed, p.consumed)
}

func (p *proc) isRunning() bool { return atomic.LoadUint32(&p.counters.started) != p.consumed }

// stalledFor returns how long the oldest request has run past its own timeout.
func (p *proc) stalledFor(passed time.Duration) time.Duration {
	if p.inFlight() == 0 {
		return 0
	}
	p.stalled += passed
	return p.stalled - p.oldest().timeout()
}

// executions returns the proc's last programs, with the one that is running.
func (p *proc) executions() (recent []exec.Execution) {
	for i := range uint32(recentKept) {
		recent = append(recent, p.recent[(p.consumed+i)%recentKept])
	}
	if p.inFlight() > 0 && p.isRunning() && p.oldest().request.Prog != nil {
		running := p.execution(time.Now())
		var s slot
		p.readSlot(&s)
		for i, c := range running.Prog.Calls[:min(int(s.calls), len(running.Prog.Calls))] {
			if s.results[i].flags&(callStarted|callFinished) == callStarted {
				running.InCall = c.Meta
				running.Call = i
			}
		}
		recent = append(recent, running)
	}
	return slices.DeleteFunc(recent, func(e exec.Execution) bool { return e.Prog == nil })
}

// abandon ends every request of a guest that has stopped.
func (p *proc) abandon(lost bool, d *decoder, source exec.Source) {
	running := lost && p.isRunning()
	for ; p.inFlight() > 0; p.consumed++ {
		request, result := p.oldest().request, &exec.Result{Status: exec.NotRun}
		if running && request.Prog != nil {
			result = d.decodeLost(p)
			result.Elapsed = p.stalled
		}
		running = false
		source.Done(request, result)
	}
}
