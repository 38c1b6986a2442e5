package seed

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// goal is a call that has yet to succeed, and the nearest that it has come.
type goal struct {
	call *prog.Syscall
	// best ends with the call, which gave errno there.
	best  *prog.Prog
	errno syscall.Errno
	// worked is the first program in which the planner saw the call succeed.
	worked *prog.Prog
	// seen holds the blocks that the call has reached, and errnos its answers.
	seen   map[uint64]bool
	errnos []syscall.Errno
	// hints are for best, and traced is set once its comparisons have been asked for.
	hints  []prog.Hint
	traced bool
	// patience is how many more programs may bring nothing new. Anything new renews it to fullPatience.
	programs, patience, fullPatience int
	givenUp                          bool
	// follows counts the attempts of other goals that the call has been added to.
	follows int
	// The goal whose due is lowest goes next. It rises with the time spent, slower for a greater weight.
	due, weight float64
}

const (
	patience = 24
	maxHints = 12
	// Past this, a call's blocks are mostly the allocator's and the scheduler's.
	maxSeen   = 4096
	maxShared = 1 << 20

	// blocked stands for the errno of a call that never returned.
	blocked = syscall.Errno(1 << 16)
)

// judge keeps the try that got furthest into new code. Shared holds the blocks of all goals.
func (g *goal) judge(attempt *Attempt, result *exec.Result, shared map[uint64]bool) {
	if result.Status == exec.NotRun {
		return
	}
	p, furthest, most := attempt.Prog, -1, 0
	g.programs++
	g.patience--
	for i := range result.Calls {
		call := &result.Calls[i]
		switch {
		case p.Calls[i].Meta != g.call || !call.Started || p.Calls[i].HasOtherCommand():
		case call.Succeeded():
			g.worked = p.Filter(func(other int) bool { return other <= i || p.Calls[other].EntersRing() })
			g.patience = 0
			return
		case attempt.Traced:
			if i == len(g.best.Calls)-1 {
				g.hints = prog.BestHints(g.best.Hints(i, call.Comparisons), maxHints)
				g.patience += len(g.hints)
			}
		default:
			// A refusal that other goals have met is no sign of progress.
			if addAll(shared, call.Trace, maxShared) > 0 {
				g.patience = max(g.patience, g.fullPatience)
			}
			if novelty := g.note(call); novelty > most {
				furthest = i
				most = novelty
			}
		}
	}
	if furthest < 0 {
		return
	}
	// New code on the way to "no such operation" is only another kind of file's refusal.
	errno := errnoOf(&result.Calls[furthest])
	if g.best == nil || remedyFor(errno) != otherResource || remedyFor(g.errno) == otherResource {
		g.best = p.Filter(func(i int) bool { return i == furthest || i < furthest && p.Calls[i].Meta != g.call })
		g.errno = errno
		g.hints = nil
		g.traced = false
	}
}

// wait sets the goal's next turn.
func (g *goal) wait(spent time.Duration, lacksResource bool) {
	cost := (spent + time.Millisecond).Seconds() / g.weight
	if lacksResource || g.best != nil && remedyFor(g.errno) == otherResource {
		cost *= 3
	}
	g.due += cost
	g.givenUp = g.patience <= 0
}

func errnoOf(call *exec.CallResult) syscall.Errno {
	if !call.Finished {
		return blocked
	}
	return syscall.Errno(call.Failure())
}

// note returns how much of a try is new. A new answer counts as much as a few blocks.
func (g *goal) note(call *exec.CallResult) (novelty int) {
	if errno := errnoOf(call); !slices.Contains(g.errnos, errno) {
		g.errnos = append(g.errnos, errno)
		novelty = 5
	}
	return novelty + addAll(g.seen, call.Trace, maxSeen)
}

func addAll(set map[uint64]bool, blocks []uint64, limit int) int {
	before := len(set)
	for i := 0; i < len(blocks) && len(set) < limit; i++ {
		set[blocks[i]] = true
	}
	return len(set) - before
}

func (g *goal) answer() string {
	if g.errno == blocked {
		return "a wait that never ended"
	}
	return exec.ErrnoName(int(g.errno))
}

// Progress is how the planner has fared with a call.
type Progress struct {
	// Stuck says why the planner has stopped, if it has.
	Stuck string
	// Errno names the answer of the try that got furthest.
	Errno string
	// Best is a program in which the call succeeded or else got furthest. It may be nil.
	Best   *prog.Prog
	Solved bool
	// Missing names a resource that the call needs and that no call has made.
	Missing string
	// Unlocks counts the calls that would gain a resource if this one worked.
	Unlocks int
}

// Progress returns the state of a call.
func (p *Planner) Progress(call *prog.Syscall) Progress {
	progress := Progress{Solved: p.solved(call), Unlocks: p.unlocks(call)}
	if missing := p.Missing(call); missing != nil && !progress.Solved {
		progress.Missing = missing.Name
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch g := p.goals[call]; {
	case g != nil && g.worked != nil:
		progress.Best = g.worked
	case progress.Solved:
		if examples := p.examplesOf(call); len(examples) > 0 {
			progress.Best = examples[0].Prog()
		}
	case g != nil && g.best != nil:
		progress.Best, progress.Errno = g.best, g.answer()
		if g.givenUp {
			progress.Stuck = fmt.Sprintf("the planner gave up after %d programs, at %s: %s",
				g.programs, progress.Errno, diagnoses[remedyFor(g.errno)])
		}
	}
	return progress
}
