package flatrpc

import (
	"errors"
	"slices"
	"strings"

	"longtail/internal/exec"
)

func (e *Executor) encode(id int64, r *exec.Request) (_ []byte, err error) {
	// Without returnError, a program that makes its proc fail is retried until the executor gives up.
	request := execRequest{
		id: id, env: e.Profile.env, exec: execThreaded, flags: returnOutput | returnError,
		sandboxArg: e.opts.SandboxArg,
	}
	if r.Prog == nil {
		request.kind, request.data = requestGlob, []byte(r.Glob+"\x00")
		return request.encode(), nil
	}
	for _, c := range r.Prog.Calls {
		if e.checkout.entry(c.Meta) == nil {
			return nil, errors.New(e.Unsupported(c.Meta))
		}
	}
	switch features := e.Profile.features; {
	case r.Collect == exec.CollectComparisons && features.Comparisons:
		request.exec |= execComparisons
	case r.Collect != exec.CollectCoverage || !features.Coverage:
	case r.OnlyNew:
		request.exec |= execSignal
	default:
		request.exec |= execSignal | execCover | execDedupCover
		request.allSignal = len(r.Prog.Calls)
	}
	request.data, err = r.Prog.Encode(nil, e.checkout.callWord)
	if err != nil {
		return nil, err
	}
	exec.Disarm(request.data, e.machine.Console().Starts)
	return request.encode(), nil
}

const maxOutput = 16 << 10

// decode returns a message as a result, and all the signal in it.
func (e *Executor) decode(r *exec.Request, m guestMessage) (result *exec.Result, signal []uint64) {
	result = &exec.Result{
		Elapsed: min(m.elapsed, 3*e.opts.ProgramTimeout), Output: m.output[max(len(m.output)-maxOutput, 0):] + m.err,
	}
	if r.Prog == nil {
		result.Paths = strings.FieldsFunc(m.output, func(r rune) bool { return r == 0 })
		return result, nil
	}
	result.Calls = make([]exec.CallResult, len(r.Prog.Calls))
	add := func(call *exec.CallResult, info callInfo) {
		call.Trace = append(call.Trace, info.cover...)
		signal = append(signal, info.signal...)
		for _, value := range info.signal {
			call.Edges = append(call.Edges, uint32(value))
		}
	}
	remote := -1
	for i, info := range m.calls[:min(len(m.calls), len(result.Calls))] {
		result.Calls[i] = exec.CallResult{
			Started: info.flags&callExecuted != 0, Finished: info.flags&callFinished != 0,
			Blocked:       info.flags&callBlocked != 0,
			FaultInjected: info.flags&callFaultInjected != 0, Overflowed: info.flags&callCoverageOverflow != 0,
			Errno: info.errno, Comparisons: info.comparisons,
		}
		add(&result.Calls[i], info)
		if r.Prog.Calls[i].Meta.Attrs.RemoteCover {
			remote = i
		}
	}
	// What kernel threads did is credited to the last call that is described as causing such work.
	for i := 0; remote >= 0 && i < len(m.extra); i++ {
		add(&result.Calls[remote], m.extra[i])
	}
	cutShort := slices.ContainsFunc(result.Calls, func(c exec.CallResult) bool { return !c.Started })
	unfinished := slices.ContainsFunc(result.Calls, func(c exec.CallResult) bool { return !c.Finished })
	switch {
	case m.err != "":
		result.Status = exec.Died
	case m.hanged:
		result.Status = exec.TimedOut
		result.Elapsed = 3 * e.opts.ProgramTimeout
	// A proc kills a program that makes no progress from three fifths of its time on.
	case unfinished && m.elapsed >= e.opts.ProgramTimeout*3/5:
		result.Status = exec.TimedOut
	case cutShort:
		result.Status = exec.Died
	}
	return result, signal
}
