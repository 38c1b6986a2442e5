package repro

import (
	"cmp"
	"slices"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Outcome is what came of a trial. Report is nil if the guest lived.
type Outcome struct {
	Report *crash.Report
	// Log is as a crash's.
	Log string
	// Culprit is the program that was running, if that is known, and Call the index of its call.
	Culprit *prog.Prog
	Call    int
	// Calls has an entry for each call of the recipe.
	Calls Calls
}

// CallOutcome is the furthest that a call came in any round.
type CallOutcome struct {
	Started, Finished, Blocked, FaultInjected bool
	Errno                                     int
	// Status is exec.Completed if its program ever ran to its end. Refusal goes with exec.Refused.
	Status  exec.Status
	Refusal error
	// Trace is the set of the kernel's blocks that it ran.
	Trace map[uint64]bool

	recorded bool
}

// Calls gathers the results of a recipe's calls.
type Calls []CallOutcome

// NewCalls returns the entries for a recipe, and each program's part of them.
func NewCalls(recipe Recipe) (all Calls, byProgram []Calls) {
	all = make(Calls, len(recipe.calls()))
	rest := all
	for _, p := range recipe.Programs {
		byProgram = append(byProgram, rest[:len(p.Calls)])
		rest = rest[len(p.Calls):]
	}
	return all, byProgram
}

// Record adds one run of a program to its part.
func (calls Calls) Record(result *exec.Result) {
	for i := range calls {
		c := &calls[i]
		if !c.recorded || result.Status == exec.Completed {
			c.Status = result.Status
			c.Refusal = result.Err
			c.recorded = true
		}
		if i >= len(result.Calls) {
			continue
		}
		got := result.Calls[i]
		c.merge(CallOutcome{
			Started: got.Started, Finished: got.Finished, Blocked: got.Blocked,
			FaultInjected: got.FaultInjected, Errno: got.Errno,
		})
		if c.Trace == nil && len(got.Trace) > 0 {
			c.Trace = map[uint64]bool{}
		}
		for _, address := range got.Trace[:min(len(got.Trace), max(maxBlocks-len(c.Trace), 0))] {
			c.Trace[address] = true
		}
	}
}

// maxBlocks is more than a KCOV buffer holds. It bounds what a guest can make the host keep.
const maxBlocks = 1 << 20

func (c *CallOutcome) merge(other CallOutcome) {
	if other.Finished && (!c.Finished || classOf(other.Errno) < classOf(c.Errno)) {
		c.Finished = true
		c.Errno = other.Errno
	}
	c.Started = c.Started || other.Started
	c.Blocked = c.Blocked || other.Blocked
	c.FaultInjected = c.FaultInjected || other.FaultInjected
}

// The results of calls that did not return.
const (
	// resultUnknown is mostly for the call that crashed.
	resultUnknown = "?"
	resultBlocked = "blocked"
	// resultNotMade is for a call that the crash came before.
	resultNotMade = "-"
)

func (c CallOutcome) result() string {
	switch {
	case c.Finished:
		return errnoName(c.Errno)
	case c.Started && (c.Blocked || c.Status == exec.Completed):
		return resultBlocked
	}
	return resultUnknown
}

// mergeResults adds a trial's results to those of earlier ones. Programs may have been cut short at the end.
func (calls Calls) mergeResults(more Calls) {
	for i, c := range more[:min(len(more), len(calls))] {
		if !calls[i].Started {
			calls[i].Status = c.Status
		}
		calls[i].merge(c)
	}
}

// culpritIndex returns the place among all calls of the one that crashed, or else that of the last.
func (o Outcome) culpritIndex(recipe Recipe) int {
	calls := recipe.calls()
	if o.Culprit == nil || recipe.races() || o.Call >= len(o.Culprit.Calls) {
		return len(calls) - 1
	}
	return cmp.Or(slices.Index(calls, o.Culprit.Calls[o.Call])+1, len(calls)) - 1
}
