package repro

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// reach judges whether a run without a crash got as far as the code in question.
type reach struct {
	*site
	calls []*prog.Call
	// results is as the reproducer's, and never short.
	results []string
	// compared is set if the options of both kernels are known. TurnedOff words those that this one lacks.
	compared  bool
	turnedOff string
}

// run is what one run has shown so far.
type run struct {
	*reach
	got      Calls
	coverage coverage
	// arrived is set if it entered the function that crashed.
	arrived bool
	// rejection is the first call that a new check may have turned down, or -1.
	rejection int
}

// miss says where a run fell short, or returns "" if it counts.
func (r *reach) miss(got Calls) string {
	if len(got) != len(r.calls) {
		return "the executor gave no results"
	}
	one := &run{reach: r, got: got, coverage: r.coverageOf(got...), rejection: -1}
	one.arrived = r.arrives(one.coverage)
	for i := range got {
		if problem := one.checkCall(i); problem != "" {
			return r.calls[i].Meta.Name + " " + problem
		}
	}
	return one.checkCode()
}

// arrives reports whether the function that crashed was entered. A helper that all the kernel uses is
// entered anyway, so its caller must be too, unless only one file has both.
func (r *reach) arrives(c coverage) bool {
	if len(r.places) == 0 || !c.entered(r.places[0]) {
		return false
	}
	caller := r.caller()
	return caller == nil || c.entered(*caller) || caller.home != "" && caller.home == r.places[0].home
}

// caller returns the nearest caller of the function that crashed that coverage can show, or nil.
func (r *reach) caller() *place {
	for i := 1; i < len(r.places); i++ {
		if r.traces(r.places[i]) && !detour.MatchString(r.places[i].Function) {
			return &r.places[i]
		}
	}
	return nil
}

// checkCall compares a call with what it did on the kernel that crashed.
func (r *run) checkCall(i int) string {
	got, was := r.got[i], r.results[i]
	switch {
	case got.Status == exec.Refused:
		return fmt.Sprintf("was never made: the executor refused its program: %v", got.Refusal)
	case was == resultNotMade:
		return ""
	case !got.Started:
		return "was never made: its program " + ending(got.Status)
	case !got.Finished:
		return r.checkUnfinished(i)
	case r.isConsequence(i):
		return ""
	}
	class := classOf(got.Errno)
	asBefore := class == succeeded || errnoName(got.Errno) == was || got.FaultInjected && class != unsupported
	switch {
	case asBefore:
	case class == rejected:
		if r.rejection < 0 {
			r.rejection = i
		}
		return ""
	case class == unsupported || !r.isOwnAnswer(i):
		return "failed with " + errnoName(got.Errno) + " (" + unix.Errno(got.Errno).Error() + ")"
	}
	if nth := r.calls[i].Props.FailNth; nth > 0 && !got.FaultInjected && r.rejection < 0 {
		return fmt.Sprintf("did not come to its fault (fail_nth: %d)", nth)
	}
	return ""
}

func ending(status exec.Status) string {
	if status == exec.TimedOut {
		return "timed out"
	}
	return "was killed"
}

var endingCalls = []string{"exit", "exit_group", "execve", "execveat"}

func (r *run) checkUnfinished(i int) string {
	got, was := r.got[i], r.results[i]
	switch {
	case got.Status == exec.Died && slices.Contains(endingCalls, r.calls[i].Meta.CallName):
		return ""
	case got.Status == exec.TimedOut && !got.Blocked || got.Status == exec.Died:
		return "did not return: its program " + ending(got.Status)
	case was == resultBlocked || r.calls[i].Props.Async || was == resultUnknown && r.arrived:
		return ""
	}
	return "stayed blocked"
}

// isConsequence reports whether a call may fail for want of what an earlier one was denied. That takes
// knowing that the earlier one used to work, or that the code in question turned it down.
func (r *run) isConsequence(i int) bool {
	if r.rejection < 0 {
		return false
	}
	return r.results[r.rejection] != resultUnknown || r.got[i].Errno == int(unix.EBADF) ||
		len(r.places) > 0 && r.coverageOf(r.got[r.rejection]).enteredDirectory(r.places[0])
}

// isOwnAnswer reports whether an error that could mean a missing device or right comes from the code in question.
func (r *run) isOwnAnswer(i int) bool {
	isLast := i == len(r.results)-1 || r.results[i+1] == resultNotMade
	if len(r.places) == 0 || r.results[i] != resultUnknown && !isLast {
		return false
	}
	own, guilty := r.coverageOf(r.got[i]), r.places[0]
	if r.arrived {
		return own.entered(guilty) || own.files[guilty.home]
	}
	// The function is renamed, or a part of its caller now.
	caller := r.caller()
	return !guilty.exists && caller != nil && caller.home == guilty.home && own.entered(*caller) &&
		r.got[i].Errno != int(unix.EOPNOTSUPP)
}

// lack says which of the code in question the kernel does not have, or returns "".
func (r *reach) lack() string {
	if p := r.absent(); p != nil {
		return fmt.Sprintf("the kernel has neither %s nor any code from %s", p.Function, p.File)
	}
	if guilty := r.places[0]; r.symbols != nil && !guilty.exists && guilty.home == "" {
		return "the kernel has no function " + guilty.Function
	}
	return ""
}

// checkCode looks for the code in question, once the calls' results are in order.
func (r *run) checkCode() string {
	if r.absent() != nil {
		return r.lack()
	}
	if r.arrived {
		return ""
	}
	unseen := "the code that crashed was not seen to run"
	if len(r.places) > 0 {
		unseen = r.places[0].Function + " was not seen to run"
	}
	traceable := r.isTraceable()
	switch {
	case !traceable && len(r.places) > 0 && r.coverage.files[r.places[0].home]:
		return ""
	case r.turnedOff != "":
		return unseen + ", and the kernel lacks options of the one that crashed: " + r.turnedOff
	case !traceable:
		return r.checkResultsAlone(unseen)
	case !r.cameNear():
		return fmt.Sprintf("%s did not get to %s, nor near it", r.calls[len(r.calls)-1].Meta.Name, r.places[0].Function)
	}
	return ""
}

// isTraceable reports whether coverage would have shown the crash's stack. It follows a call, but not into
// the work that the call leaves for a timer, a thread or the program's end.
func (r *run) isTraceable() bool {
	if len(r.coverage.functions) == 0 || len(r.places) == 0 {
		return false
	}
	// Symbols alone do not tell which file the call that was turned down had entered.
	if r.code == nil && r.rejection >= 0 {
		return false
	}
	guilty, outermost := r.places[0], r.places[len(r.places)-1]
	switch {
	case !r.traces(guilty) && (guilty.exists || guilty.home == ""):
		return false
	case callEntry.MatchString(outermost.Function):
		// The executor makes calls of its own, as when it unmounts what a program has left.
		return r.coverage.entered(outermost) || !outermost.exists
	}
	// A title alone does not say who called.
	return len(r.places) > 1 && !detour.MatchString(outermost.Function)
}

// cameNear reports whether the run came to where a fix can have turned it away.
func (r *run) cameNear() bool {
	guilty := r.places[0]
	if r.coverage.files[guilty.home] && !r.coverage.entered(guilty) {
		return true
	}
	// Entering a caller that serves many drivers through a pointer says nothing of this one.
	if caller := r.caller(); caller != nil && r.coverage.entered(*caller) {
		if caller.directory() != "" && caller.directory() == guilty.directory() || len(r.callersOf(guilty)) > 0 {
			return true
		}
	}
	if r.rejection < 0 {
		return r.coverage.entered(guilty) && r.enteredFileOfCaller(r.coverage)
	}
	own := r.coverageOf(r.got[r.rejection])
	if own.enteredDirectory(guilty) || r.enteredFileOfCaller(own) {
		return true
	}
	for i := 1; i < len(r.places); i++ {
		if own.entered(r.places[i]) {
			return slices.Contains(r.callersOf(r.places[i-1]), r.places[i].Function)
		}
	}
	return false
}

func (r *run) enteredFileOfCaller(c coverage) bool {
	caller := r.caller()
	return caller != nil && !r.coverage.entered(*caller) && c.files[caller.home]
}

// checkResultsAlone judges a run whose coverage cannot tell. Results say little unless the code is known to be there.
func (r *run) checkResultsAlone(unseen string) string {
	if len(r.places) > 0 && r.symbols != nil {
		guilty := r.places[0]
		isTitleAlone := len(r.places) == 1 && guilty.home != "" && len(r.coverage.functions) > 0 && r.traces(guilty)
		switch {
		case isTitleAlone:
			return unseen + ", nor anything else in " + guilty.home
		case guilty.exists || guilty.home != "" || r.hasSibling(guilty):
			return ""
		case !r.hasNamesake(guilty.Function):
			return "the kernel has no function " + guilty.Function
		}
	}
	if r.compared {
		return ""
	}
	if i := slices.IndexFunc(r.calls, answersElsewhere); i >= 0 {
		return unseen + ", and the result of " + r.calls[i].Meta.Name + " does not say whether the kernel has it"
	}
	// A kernel says EINVAL of what it does not know, too. A handle from an earlier call shows that the driver is there.
	isHandle := func(a *prog.Arg) bool { return a.Source != nil }
	if i := r.rejection; i >= 0 && !slices.ContainsFunc(r.calls[i].Args, isHandle) {
		return fmt.Sprintf("%s failed with %s, and %s", r.calls[i].Meta.Name, errnoName(r.got[i].Errno), unseen)
	}
	return ""
}

// hasSibling reports whether the kernel has another function of the stack from the same file.
func (r *run) hasSibling(p place) bool {
	isSibling := func(other place) bool { return other.File == p.File && other.exists }
	return p.File != "" && slices.ContainsFunc(r.places, isSibling)
}

// hasNamesake reports whether a function's name differs only in its last word, as those of one driver do.
func (r *run) hasNamesake(function string) bool {
	function = strings.TrimLeft(function, "_")
	prefix, names := function[:strings.LastIndex(function, "_")+1], r.coverage.functions
	if len(names) == 0 {
		names = r.names
	}
	for name := range names {
		if len(prefix) > len("sys_") && strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return false
}

var detachedCalls = []string{
	"io_uring_enter", "syz_io_uring_submit", "io_submit", "syz_usb_connect", "syz_emit_ethernet",
}

// answersElsewhere reports whether a call succeeds whatever the kernel makes of the request that it carries.
func answersElsewhere(c *prog.Call) bool {
	if slices.Contains(detachedCalls, c.Meta.CallName) {
		return true
	}
	if len(c.Args) == 0 || !strings.HasPrefix(c.Meta.CallName, "send") && !strings.HasPrefix(c.Meta.CallName, "write") {
		return false
	}
	for _, arg := range []*prog.Arg{c.Args[0], c.Args[0].Source} {
		if arg == nil {
			continue
		}
		if handle, ok := arg.Type.(*prog.ResourceType); ok && slices.Contains(handle.Resource.Lineage, "sock_netlink") {
			return true
		}
	}
	return false
}
