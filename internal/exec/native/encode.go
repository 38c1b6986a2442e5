package native

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"longtail/executor"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// globRoom is the space that a glob's answer may fill.
const globRoom = 256 << 10

// Listing much of /sys is slow under emulation.
const globTimeout = 30 * time.Second

func callWord(call *prog.Syscall) uint64 {
	number := call.NR % firstPseudoCall
	if call.Pseudo {
		number = firstPseudoCall + uint64(executor.PseudoCallIndex(call.CallName))
	}
	return number | uint64(call.Attrs.Timeout.Milliseconds())<<16
}

// encode puts a request's data in e.encoded, and returns its header, but for the offset.
func (e *Executor) encode(r *exec.Request) (header slotRequest, err error) {
	sandbox := slices.Index(executor.Sandboxes, cmp.Or(r.Sandbox, e.Sandbox, "none"))
	if sandbox < 0 {
		return header, errors.New("the native executor has no such sandbox")
	}
	if r.Prog == nil {
		e.encoded = make([]byte, globRoom)
		copy(e.encoded[:globRoom-1], r.Glob)
		return slotRequest{
			flags: requestGlob, size: globRoom, sandbox: uint32(sandbox),
			timeoutMillis: uint32(globTimeout.Milliseconds()),
		}, nil
	}
	if len(r.Prog.Calls) > maxCalls {
		return header, fmt.Errorf("the program has more than %d calls", maxCalls)
	}
	timeout, remote, tap := e.timeout, false, false
	for _, c := range r.Prog.Calls {
		if reason := e.Unsupported(c.Meta); reason != "" {
			return header, errors.New(reason)
		}
		timeout += c.Meta.Attrs.Timeout + c.Meta.Attrs.ProgTimeout
		remote = remote || c.Meta.Attrs.RemoteCover
		tap = tap || c.Meta.CallName == "syz_extract_tcp_res"
	}
	p, err := r.Prog.WithInflatedImages(prog.ImagesForExecutor)
	if err != nil {
		return header, err
	}
	word := callWord
	if e.Compat {
		word = compatWord
	}
	e.encoded, err = p.Encode(e.encoded[:0], word)
	if err != nil {
		return header, err
	}
	exec.Disarm(e.encoded, e.startsReport)
	footprint, pages := p.Footprint()
	header = slotRequest{size: uint32(len(e.encoded)), footprint: uint32(footprint), loops: uint32(r.Loops)}
	header.sandbox, header.devices = uint32(sandbox), executor.DevicesIn(e.encoded)
	header.mounts = executor.MountsIn(e.encoded)
	header.netlinkSends, header.netlinkReads = netlinkSends(p)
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
	set(requestRemote, remote && r.Collect != exec.CollectNothing)
	set(requestTap, tap)
	return header, nil
}
