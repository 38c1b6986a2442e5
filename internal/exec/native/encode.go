package native

import (
	"errors"
	"fmt"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// globRoom is the space that a glob's answer may fill.
const globRoom = 256 << 10

// Listing much of /sys is slow under emulation.
const globTimeout = 30 * time.Second

func callWord(call *prog.Syscall) uint64 {
	return call.NR&0xffff | uint64(call.Attrs.Timeout.Milliseconds())<<16
}

// encode puts a request's data in e.encoded, and returns its header, but for the offset.
func (e *Executor) encode(r *exec.Request) (header slotRequest, err error) {
	if r.Prog == nil {
		e.encoded = make([]byte, globRoom)
		copy(e.encoded[:globRoom-1], r.Glob)
		return slotRequest{flags: requestGlob, size: globRoom, timeoutMillis: uint32(globTimeout.Milliseconds())}, nil
	}
	if len(r.Prog.Calls) > maxCalls {
		return header, fmt.Errorf("the program has more than %d calls", maxCalls)
	}
	timeout := e.timeout
	for _, c := range r.Prog.Calls {
		if reason := e.Unsupported(c.Meta); reason != "" {
			return header, errors.New(reason)
		}
		timeout += c.Meta.Attrs.Timeout + c.Meta.Attrs.ProgTimeout
	}
	if e.encoded, err = r.Prog.Encode(e.encoded[:0], callWord); err != nil {
		return header, err
	}
	footprint, pages := r.Prog.Footprint()
	header = slotRequest{size: uint32(len(e.encoded)), footprint: uint32(footprint), loops: uint32(r.Loops)}
	header.timeoutMillis = uint32(timeout.Milliseconds()) * (1 + header.loops)
	set := func(flag uint32, on bool) {
		if on {
			header.flags |= flag
		}
	}
	set(requestCoverage, r.Collect == exec.CollectCoverage)
	set(requestComparisons, r.Collect == exec.CollectComparisons)
	set(requestFresh, r.Fresh)
	set(requestTolerant, r.Tolerant)
	set(requestPages, pages)
	return header, nil
}
