package seed

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Planner works at the calls that have never succeeded, with no model. It is safe for concurrent use.
type Planner struct {
	*Index
	generator   *prog.Generator
	comparisons bool
	// successes counts, by call ID, the times that a call has returned without an error.
	successes []atomic.Uint32
	// tried is set, by call ID, once a call has been made.
	tried    []atomic.Bool
	observed atomic.Uint64
	// namers lists the calls that take a file's name.
	namers []*prog.Syscall

	mu    sync.Mutex
	goals map[*prog.Syscall]*goal
	// waiting holds the goals that have no program in flight and are not given up.
	waiting []*goal
	flying  int
	// seen holds the blocks that any goal's call has reached.
	seen map[uint64]bool
}

// NewPlanner returns a planner for some of the generator's calls.
func NewPlanner(index *Index, generator *prog.Generator, calls []*prog.Syscall, comparisons bool) *Planner {
	p := &Planner{
		Index: index, generator: generator, comparisons: comparisons,
		successes: make([]atomic.Uint32, len(index.target.Syscalls)),
		tried:     make([]atomic.Bool, len(index.target.Syscalls)),
		goals:     map[*prog.Syscall]*goal{}, seen: map[uint64]bool{},
	}
	kinds := map[string]float64{}
	for _, call := range calls {
		kinds[call.CallName]++
	}
	for _, call := range calls {
		if call.CanGenerate() {
			// Hundreds of ioctls must not crowd out one write, and a maker stands for all that wait for it.
			weight := math.Sqrt(float64(1+p.unlocks(call)) / kinds[call.CallName])
			p.goals[call] = &goal{
				call: call, weight: weight, seen: map[uint64]bool{}, patience: patience, fullPatience: patience,
				// A short run may not get through all goals, so the weighty go first.
				due: time.Millisecond.Seconds() / weight,
			}
			p.waiting = append(p.waiting, p.goals[call])
		}
	}
	p.namers = slices.DeleteFunc(slices.Clone(p.target.Syscalls), func(call *prog.Syscall) bool {
		return generator.Weight(call) == 0 || !p.target.NamesFiles(call)
	})
	return p
}

// Persist is for a planner that has the guests to itself. A few goals can then afford many more programs than
// thousands.
func (p *Planner) Persist() {
	const shared, most = 100 * patience, 10 * patience
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.goals {
		g.fullPatience = min(max(shared/len(p.goals), patience), most)
		g.patience = g.fullPatience
	}
}

// unlocks counts the calls that take what a call makes, shared among its other makers.
func (p *Planner) unlocks(call *prog.Syscall) (count int) {
	for _, made := range p.target.Makes(call) {
		count += len(p.generator.Takers(made.Name)) / max(len(p.generator.Makers(made.Name)), 1)
	}
	return count
}

// Solved tells the planner that a call has succeeded before.
func (p *Planner) Solved(call *prog.Syscall) { p.successes[call.ID].CompareAndSwap(0, 1) }

func (p *Planner) solved(call *prog.Syscall) bool { return p.successes[call.ID].Load() > 0 }

// Observe learns from any program's result which calls work, and how resources are really made.
func (p *Planner) Observe(program *prog.Prog, result *exec.Result) {
	for i := range result.Calls {
		call := program.Calls[i].Meta
		if result.Calls[i].Started {
			p.tried[call.ID].Store(true)
		}
		if !result.Calls[i].Succeeded() {
			continue
		}
		// Successes are sampled ever more thinly, which keeps examples varied at little cost.
		count := p.successes[call.ID].Add(1)
		if isPowerOfTwo(uint64(count)) {
			p.generator.Worked(program.Calls[i])
			p.addWorking(program, i, result)
		}
		if count == 1 && len(p.target.Makes(call)) > 0 {
			p.revive(func(g *goal) bool { return p.isScarceFeeder(call, g.call) })
		}
	}
	// The corpus knows more by now.
	if count := p.observed.Add(1); count >= firstRevival && isPowerOfTwo(count) {
		p.revive(func(*goal) bool { return true })
	}
}

const firstRevival = 1 << 16

func isPowerOfTwo(n uint64) bool { return n&(n-1) == 0 }

// isScarceFeeder reports whether a call is one of few that make what another needs.
func (p *Planner) isScarceFeeder(maker, taker *prog.Syscall) bool {
	const few = 8
	return slices.ContainsFunc(p.target.Needs(taker), func(need *prog.Resource) bool {
		makers := p.makersOf(need.Name)
		return len(makers) <= few && slices.Contains(makers, maker)
	})
}

// revive renews the patience of some goals, even those given up.
func (p *Planner) revive(wanted func(*goal) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.goals {
		if !wanted(g) {
			continue
		}
		g.patience = max(g.patience, g.fullPatience)
		if g.givenUp {
			g.givenUp, p.waiting = false, append(p.waiting, g)
		}
	}
}

// Attempt is a program for one call.
type Attempt struct {
	Prog *prog.Prog
	Call *prog.Syscall
	// Traced asks for its comparisons, in the place of its coverage.
	Traced bool

	followers []*prog.Syscall
}

// Plan returns an attempt at the goal whose turn it is, or nil if there is none just now. Wanted, unless
// it is nil, marks the calls to choose from by ID. That goal then waits for Judge.
func (p *Planner) Plan(rnd *rand.Rand, wanted []bool) *Attempt {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(g *goal) bool { return p.solved(g.call) })
	var g *goal
	for _, other := range p.waiting {
		if (wanted == nil || wanted[other.call.ID]) &&
			(g == nil || cmp.Or(cmp.Compare(other.due, g.due), other.call.ID-g.call.ID) < 0) {
			g = other
		}
	}
	if g == nil {
		return nil
	}
	p.waiting = slices.DeleteFunc(p.waiting, func(other *goal) bool { return other == g })
	p.flying++
	attempt := p.attempt(rnd, g)
	if !attempt.Traced {
		attempt.followers = p.followersOf(rnd, g.call, wanted)
		attempt.Prog = p.generator.Extend(rnd, attempt.Prog, attempt.followers...)
	}
	return attempt
}

// Judge learns from an attempt's result.
func (p *Planner) Judge(attempt *Attempt, result *exec.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.goals[attempt.Call]
	g.judge(attempt, result, p.seen)
	p.judgeFollowers(attempt, result)
	g.wait(result.Elapsed, p.Missing(g.call) != nil)
	if !g.givenUp {
		p.waiting = append(p.waiting, g)
	}
	p.flying--
}

// Follow has the planner start from a program for each of its calls that is a goal.
func (p *Planner) Follow(program *prog.Prog) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range program.Calls {
		if g := p.goals[c.Meta]; g != nil {
			g.best = program.Filter(func(other int) bool { return other <= i })
			g.errno = 0
			g.hints = nil
		}
	}
}

// Idle reports whether every goal is solved or given up.
func (p *Planner) Idle() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) == 0 && p.flying == 0
}

// Sketch returns a first program for a call, for a caller that will not learn how it fared.
func (p *Planner) Sketch(rnd *rand.Rand, call *prog.Syscall) *prog.Prog {
	return p.generator.Compose(rnd, call, append(p.resourcesFor(rnd, call), prog.Part{Tries: 1})...)
}
