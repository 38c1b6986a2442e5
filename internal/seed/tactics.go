package seed

import (
	"math/rand/v2"
	"slices"
	"syscall"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// remedy is what an errno points at.
type remedy uint8

const (
	otherArguments remedy = iota
	otherResource
	earlierStep
)

var diagnoses = [...]string{
	otherArguments: "no arguments that it tried were accepted",
	otherResource:  "nothing that it could open supports the call, so the kernel may lack an option",
	earlierStep:    "it found no earlier step that puts things in the state that the call wants",
}

func remedyFor(errno syscall.Errno) remedy {
	switch errno {
	case syscall.EBADF, syscall.ENOTTY, syscall.ENOTSOCK, syscall.ENOTDIR, syscall.EISDIR, syscall.ESPIPE,
		syscall.ENOPROTOOPT, syscall.EOPNOTSUPP, syscall.ENOSYS, syscall.EIO:
		return otherResource
	case syscall.ENOTCONN, syscall.EDESTADDRREQ, syscall.EPIPE, syscall.ENOENT, syscall.ESRCH, syscall.ECHILD,
		syscall.ENXIO, syscall.EAGAIN, syscall.ENODATA, syscall.ENOMSG, syscall.EBADFD, syscall.EBUSY, syscall.ENOKEY,
		blocked, exec.NoAnswer:
		return earlierStep
	}
	return otherArguments
}

// A program's set-up costs more than the call, so each holds several tries.
const triesPerProgram = 6

// attempt follows the best errno so far, and one time in three doubts it.
func (p *Planner) attempt(rnd *rand.Rand, g *goal) *Attempt {
	attempt := &Attempt{Prog: g.best, Call: g.call}
	tactic := remedyFor(g.errno)
	if rnd.IntN(3) == 0 {
		tactic = remedy(rnd.IntN(len(diagnoses)))
	}
	switch {
	case g.best == nil || tactic == otherResource || g.errno == syscall.ENOENT && rnd.IntN(3) > 0 ||
		len(g.best.Calls) > prog.MaxCalls/2:
		attempt.Prog = p.afresh(rnd, g.call)
	case tactic == earlierStep:
		attempt.Prog = p.generator.Precede(rnd, g.best, p.steps(rnd, g)...)
	case len(g.hints) > 0:
		attempt.Prog = g.best.WithHint(g.hints[0])
		g.hints = g.hints[1:]
	case p.comparisons && !g.traced && remedyFor(g.errno) == otherArguments && rnd.IntN(2) == 0:
		attempt.Traced = true
		g.traced = true
	default:
		attempt.Prog = p.generator.Vary(rnd, g.best, triesPerProgram)
	}
	return attempt
}

// afresh tries a call after each of a few different set-ups.
func (p *Planner) afresh(rnd *rand.Rand, call *prog.Syscall) *prog.Prog {
	const setUps = 3
	var parts []prog.Part
	for range setUps {
		parts = append(append(parts, p.setUpFor(rnd, call)...), prog.Part{Tries: triesPerProgram / setUps})
	}
	return p.generator.Compose(rnd, call, parts...)
}

// setUpFor returns programs to run before a call. What made a call like it work is the best guess.
func (p *Planner) setUpFor(rnd *rand.Rand, call *prog.Syscall) (parts []prog.Part) {
	var like []*prog.Syscall
	switch needs := p.target.Needs(call); {
	case rnd.IntN(3) == 0:
	case len(needs) > 0 && rnd.IntN(2) == 0:
		like = p.generator.Takers(pick(rnd, needs).Name)
	default:
		like = p.siblings(call)
	}
	if maker := p.untriedMaker(rnd, call); maker != nil {
		parts = []prog.Part{{SetUp: p.Sketch(rnd, maker)}}
	} else if example := p.working(rnd, like); example != nil {
		parts = []prog.Part{{SetUp: example}}
	} else {
		parts = p.resourcesFor(rnd, call)
	}
	// A file's name is a resource too, which the types do not say.
	if p.target.NamesFiles(call) {
		parts = append(parts, prog.Part{SetUp: p.working(rnd, p.namers)})
	}
	return parts
}

// untriedMaker draws a maker of something that a call needs, and returns it if no program has made it yet.
// Otherwise the first maker to work would be the only one, when nothing but the planner runs.
func (p *Planner) untriedMaker(rnd *rand.Rand, call *prog.Syscall) *prog.Syscall {
	needs := p.target.Needs(call)
	if len(needs) == 0 || rnd.IntN(2) == 0 {
		return nil
	}
	if makers := p.generator.Makers(pick(rnd, needs).Name); len(makers) > 0 {
		if maker := pick(rnd, makers); !p.tried[maker.ID].Load() && p.generator.Weight(maker) > 0 {
			return maker
		}
	}
	return nil
}

// resourcesFor returns, for each resource that a call needs, a program that has really made one.
// The generator builds a chain from the types for any other.
func (p *Planner) resourcesFor(rnd *rand.Rand, call *prog.Syscall) (parts []prog.Part) {
	length := 0
	// The first argument's resource is made last, so that it is the latest.
	for _, need := range slices.Backward(p.target.Needs(call)) {
		if example := p.working(rnd, p.makersOf(need.Name)); example != nil &&
			length+len(example.Calls) <= prog.MaxCalls/2 {
			parts = append(parts, prog.Part{SetUp: example})
			length += len(example.Calls)
		}
	}
	return parts
}

// steps returns calls to make before a goal: those that its like have needed, or that work on its resources.
func (p *Planner) steps(rnd *rand.Rand, g *goal) (steps []*prog.Syscall) {
	choices := [][]*prog.Syscall{p.stepsBefore(g.call), p.siblings(g.call)}
	for _, source := range g.best.Calls[len(g.best.Calls)-1].Uses() {
		choices = append(choices, p.generator.Takers(source.Type.(*prog.ResourceType).Resource.Name))
	}
	const draws, most = 24, 4
	for i := 0; i < draws && len(steps) < most; i++ {
		if calls := pick(rnd, choices); len(calls) > 0 {
			// The smaller of two draws leans to the most needed.
			if step := calls[min(rnd.IntN(len(calls)), rnd.IntN(2*len(calls)))]; p.solved(step) &&
				p.generator.Weight(step) > 0 {
				steps = append(steps, step)
			}
		}
	}
	return steps
}

// Related returns a few calls that make a call's resources, and theirs, and the steps that it may need.
func (p *Planner) Related(call *prog.Syscall) (related []*prog.Syscall) {
	const perResource, steps, most = 2, 3, 8
	for wanting := []*prog.Syscall{call}; len(wanting) > 0 && len(related) < most; wanting = wanting[1:] {
		for _, need := range p.target.Needs(wanting[0]) {
			// Those that are known to work come first, and then the simplest.
			makers := slices.SortedStableFunc(slices.Values(p.generator.Makers(need.Name)),
				func(a, b *prog.Syscall) int { return p.effort(a, need) - p.effort(b, need) })
			for _, maker := range makers[:min(len(makers), perResource)] {
				if !slices.Contains(related, maker) {
					related = append(related, maker)
					wanting = append(wanting, maker)
				}
			}
		}
	}
	before := p.stepsBefore(call)
	return append(related, before[:min(len(before), steps)]...)
}

func (p *Planner) effort(maker *prog.Syscall, need *prog.Resource) int {
	effort := len(p.target.Needs(maker))
	if !slices.Contains(p.target.Makes(maker), need) {
		effort += 4
	}
	if !p.solved(maker) {
		effort += 8
	}
	return effort
}
