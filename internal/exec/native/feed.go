package native

import (
	"slices"
	"time"

	"longtail/internal/exec"
)

// horizon is how much work a guest is given ahead: enough to ride out a busy host, and little
// enough that feedback is quick.
const horizon = 30 * time.Millisecond

// maxWaiting bounds the requests that one guest takes from a source and cannot start.
const maxWaiting = 256

// feed takes requests until the procs that explore are full.
func (e *Executor) feed() {
	// Under emulation, those that wait can be minutes of work.
	if source, ok := e.source.(exec.Ending); ok && source.IsEnding() {
		e.handBack()
	}
	depth := uint32(min(2+horizon/max(e.pace, 1), slotCount))
	strictProcs, tolerantProcs := e.procs, e.procs[min(1, len(e.procs)-1):]
	for {
		if e.explores {
			strictProcs = e.procs[:1]
		}
		e.strict, e.tolerant = e.place(e.strict, strictProcs, slotCount), e.place(e.tolerant, tolerantProcs, depth)
		if len(e.tolerant) > 0 || len(e.strict) >= maxWaiting || len(e.procs) == 1 && e.procs[0].inFlight() >= depth {
			return
		}
		switch request := e.source.Next(); {
		case request == nil:
			return
		case request.Tolerant:
			e.tolerant = append(e.tolerant, request)
			e.explores = true
		default:
			e.strict = append(e.strict, request)
		}
	}
}

// handBack ends the requests that no proc has been given.
func (e *Executor) handBack() {
	waiting := slices.Concat(e.strict, e.tolerant)
	e.strict, e.tolerant = nil, nil
	for _, request := range waiting {
		e.source.Done(request, &exec.Result{Status: exec.NotRun})
	}
}

// place gives each request to the proc that has the fewest, and returns those that do not fit.
func (e *Executor) place(requests []*exec.Request, procs []*proc, depth uint32) []*exec.Request {
	for ; len(requests) > 0; requests = requests[1:] {
		p := slices.MinFunc(procs, func(a, b *proc) int { return int(a.inFlight()) - int(b.inFlight()) })
		if p.inFlight() >= depth {
			break
		}
		header, err := e.encode(requests[0])
		if err != nil {
			e.source.Done(requests[0], &exec.Result{Status: exec.Refused, Err: err})
		} else if !p.submit(requests[0], header, e.encoded) {
			break
		}
	}
	return requests
}
