package native

import (
	"slices"
	"strings"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// decoder turns slots into results. It reuses its memory, so a result lasts until the next one.
type decoder struct {
	moved       relocation
	slot        slot
	result      exec.Result
	words       []uint64
	comparisons []prog.Comparison
}

// maxWords is what all of a proc's traces hold. An honest guest's calls cannot add up to more.
const maxWords = mainTraceWords + (maxThreads-1)*spareTraceWords + remoteTraceWords

// longestReset is more than a new network with all its devices takes under emulation.
const longestReset = 20 * time.Second

// maxErrno is the kernel's own bound.
const maxErrno = 4095

func (d *decoder) decode(p *proc, pending pending) *exec.Result {
	p.readSlot(&d.slot)
	d.words = d.words[:0]
	d.comparisons = d.comparisons[:0]
	elapsed := time.Duration(d.slot.elapsedMicros) * time.Microsecond
	d.result = exec.Result{Calls: d.result.Calls[:0], Elapsed: min(elapsed, pending.timeout()+longestReset)}
	switch d.slot.status {
	case statusDone:
	case statusTimedOut:
		d.result.Status = exec.TimedOut
	default:
		d.result.Status = exec.Died
	}
	if pending.request.Prog == nil {
		answer := make([]byte, min(d.slot.size, pending.size))
		p.ring.read(answer, dataOffset+int(pending.offset))
		if d.result.Status == exec.Completed {
			d.result.Paths = strings.FieldsFunc(string(answer), func(r rune) bool { return r == 0 })
		}
		return &d.result
	}
	remoteCall := -1
	for i, c := range pending.request.Prog.Calls {
		if pending.flags&requestRemote != 0 && c.Meta.Attrs.RemoteCover && uint32(i) < d.slot.calls {
			remoteCall = i
		}
	}
	for i := range pending.request.Prog.Calls {
		var record callRecord
		if uint32(i) < d.slot.calls {
			record = d.slot.results[i]
		}
		call := record.outcome()
		switch pending.request.Collect {
		case exec.CollectCoverage:
			used := len(d.words)
			// What the kernel's threads did counts for the last call that can have set them to work.
			d.trace(p, record)
			if i == remoteCall {
				d.read(p.remote, d.slot.remoteStart, d.slot.remoteEnd)
			}
			call.Trace = d.words[used:]
			d.moved.apply(call.Trace)
		case exec.CollectComparisons:
			used := len(d.words)
			d.trace(p, record)
			if i == remoteCall {
				d.read(p.remote, d.slot.remoteStart, d.slot.remoteEnd)
			}
			call.Comparisons = d.readComparisons(d.words[used:])
		}
		d.result.Calls = append(d.result.Calls, call)
	}
	if pending.request.Collect == exec.CollectCoverage {
		d.result.Trace = d.trace(p, d.slot.release)
		d.moved.apply(d.result.Trace)
	}
	return &d.result
}

// outcome lacks the trace.
func (record callRecord) outcome() exec.CallResult {
	call := exec.CallResult{
		Started: record.flags&callStarted != 0, Finished: record.flags&callFinished != 0,
		Blocked: record.flags&callBlocked != 0, FaultInjected: record.flags&callFaulted != 0,
		Overflowed: record.flags&callOverflowed != 0, Errno: int(min(record.errno, maxErrno)),
		Returned: int64(record.returned[1])<<32 | int64(record.returned[0]),
	}
	switch {
	case record.flags&callRejected != 0:
		call.Rejection = max(call.Errno, 1)
		call.Errno = 0
	case record.flags&callUnanswered != 0:
		call.Rejection = exec.NoAnswer
	}
	return call
}

// decodeLost returns what a proc's running program had reached when its guest went down.
func (d *decoder) decodeLost(p *proc) *exec.Result {
	p.readSlot(&d.slot)
	d.words = d.words[:0]
	if p.oldest().request.Collect != exec.CollectCoverage {
		return &exec.Result{Status: exec.Lost}
	}
	var begun []exec.CallResult
	var ends []int
	for _, record := range slices.Concat(d.slot.results[:min(d.slot.calls, maxCalls)], []callRecord{d.slot.release}) {
		buffer := p.traces[record.thread%maxThreads]
		if record.flags&(callStarted|callTraced) == callStarted && len(buffer) > 0 {
			record.flags |= callTraced
			record.traceEnd = *head[uint32](buffer)
		}
		d.trace(p, record)
		begun, ends = append(begun, record.outcome()), append(ends, len(d.words))
	}
	d.moved.apply(d.words)
	start := 0
	for i, end := range ends {
		begun[i].Trace = d.words[start:end]
		start = end
	}
	calls := min(len(begun)-1, len(p.oldest().request.Prog.Calls))
	return &exec.Result{Status: exec.Lost, Trace: d.words, Begun: begun[:calls]}
}

func (d *decoder) trace(p *proc, record callRecord) []uint64 {
	if record.flags&callTraced == 0 {
		return nil
	}
	return d.read(p.traces[record.thread%maxThreads], record.traceStart, record.traceEnd)
}

// read adds a part of a KCOV buffer to d.words, and returns it.
func (d *decoder) read(buffer region, from, to uint32) []uint64 {
	start, count := int(from), int(to)-int(from)
	// The buffer's first word is KCOV's count.
	if count <= 0 || (1+start+count)*8 > buffer.size() || len(d.words)+count > maxWords {
		return nil
	}
	used := len(d.words)
	d.words = slices.Grow(d.words, count)[:used+count]
	buffer.read(bytesOf(d.words[used:]), (1+start)*8)
	return d.words[used:]
}

// readComparisons decodes KCOV's records: a type, two operands and an address.
func (d *decoder) readComparisons(words []uint64) []prog.Comparison {
	used := len(d.comparisons)
	for ; len(words) >= comparisonWords; words = words[comparisonWords:] {
		d.moved.apply(words[3:comparisonWords])
		d.comparisons = append(d.comparisons, prog.Comparison{
			Const: words[0]&1 != 0, Size: 1 << (words[0] >> 1 & 3), A: words[1], B: words[2], PC: words[3],
		})
	}
	return d.comparisons[used:]
}
