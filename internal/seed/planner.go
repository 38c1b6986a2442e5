package seed

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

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

	mu    sync.Mutex
	goals map[*prog.Syscall]*goal
	// waiting holds the goals that have no program in flight and are not given up, in turn.
	waiting []*goal
	flying  int
}

// NewPlanner returns a planner for some of the generator's calls.
func NewPlanner(index *Index, generator *prog.Generator, calls []*prog.Syscall, comparisons bool) *Planner {
	p := &Planner{
		Index: index, generator: generator, comparisons: comparisons,
		successes: make([]atomic.Uint32, len(index.target.Syscalls)), goals: map[*prog.Syscall]*goal{},
	}
	for _, call := range calls {
		if !call.Attrs.NoGenerate {
			p.goals[call] = &goal{call: call, seen: map[uint64]bool{}, patience: patience}
			p.waiting = append(p.waiting, p.goals[call])
		}
	}
	// Makers go first, since the rest wait for them.
	slices.SortStableFunc(p.waiting, func(a, b *goal) int { return p.unlocks(b.call) - p.unlocks(a.call) })
	return p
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
		if !result.Calls[i].Succeeded() {
			continue
		}
		call := program.Calls[i].Meta
		// Later successes are sampled ever more thinly, which keeps examples varied at little cost.
		count := p.successes[call.ID].Add(1)
		if count == 1 || count&(count-1) == 0 && len(p.target.Makes(call)) > 0 {
			p.addWorking(program.WithMakers(i).WithoutProps())
		}
		if count == 1 {
			p.revive(call)
		}
	}
}

// revive gives another chance to the goals that a call's first success may help.
func (p *Planner) revive(call *prog.Syscall) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, made := range p.target.Makes(call) {
		for _, taker := range p.generator.Takers(made.Name) {
			if g := p.goals[taker]; g != nil && g.patience <= 0 && len(p.makersOf(made.Name)) == 1 {
				g.patience, p.waiting = patience, append(p.waiting, g)
			}
		}
	}
}

// Plan returns a program for the next goal, or nil if there is none just now.
func (p *Planner) Plan(rnd *rand.Rand) (*exec.Request, *prog.Syscall) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.waiting) > 0 {
		g := p.waiting[0]
		if p.waiting = p.waiting[1:]; p.solved(g.call) {
			continue
		}
		request := p.attempt(rnd, g)
		p.flying++
		request.Done = func(result *exec.Result) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if g.judge(request, result); g.patience > 0 {
				p.waiting = append(p.waiting, g)
			}
			p.flying--
		}
		return request, g.call
	}
	return nil, nil
}

// Follow has the planner start from a program for each of its calls that is a goal.
func (p *Planner) Follow(program *prog.Prog) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range program.Calls {
		if g := p.goals[c.Meta]; g != nil {
			g.best, g.errno, g.hints = program.Filter(func(other int) bool { return other <= i }), 0, nil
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
	return p.generator.Compose(rnd, p.resourcesFor(rnd, call), call)
}
