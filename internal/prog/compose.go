package prog

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Filter returns a copy of p with the calls at the indexes for which keep is true.
func (p *Prog) Filter(keep func(index int) bool) *Prog {
	kept := &Prog{Target: p.Target}
	var c cloner
	for i, call := range p.Calls {
		if keep(i) {
			kept.Calls = append(kept.Calls, c.call(call))
		}
	}
	kept.dropDanglingLinks()
	return kept
}

// WayTo returns one call after those that may have mattered to it: the makers of its resources, and
// the last few calls that worked on one of those.
func (p *Prog) WayTo(call int, worked func(index int) bool) *Prog {
	const maxSteps = 4
	needed, used, steps := p.makersOf(call), p.Calls[call].Uses(), 0
	for i := call - 1; i >= 0 && steps < maxSteps; i-- {
		if !needed[i] && worked(i) && p.Calls[i].usesAny(used) {
			for maker, needs := range p.makersOf(i) {
				needed[maker] = needed[maker] || needs
			}
			steps++
		}
	}
	return p.Filter(func(i int) bool { return needed[i] }).WithoutProps()
}

// Keeping returns the calls for which wanted is true, with the makers of their resources.
func (p *Prog) Keeping(wanted func(*Syscall) bool) *Prog {
	needed := make([]bool, len(p.Calls))
	for i, c := range slices.Backward(p.Calls) {
		if !needed[i] && wanted(c.Meta) {
			for maker, needs := range p.makersOf(i) {
				needed[maker] = needed[maker] || needs
			}
		}
	}
	return p.Filter(func(i int) bool { return needed[i] })
}

// Reversed returns the calls in the opposite order, in which none has another's result.
func (p *Prog) Reversed() *Prog {
	p = p.Clone()
	slices.Reverse(p.Calls)
	p.dropDanglingLinks()
	return p
}

// Makers returns the enabled calls that make a resource or one that descends from it.
func (g *Generator) Makers(kind string) []*Syscall { return g.makers[kind] }

// Takers returns the enabled calls that can be given exactly this kind of resource.
func (g *Generator) Takers(kind string) []*Syscall { return g.takers[kind] }

// Part is a program, which may be nil, and how many times to make a call after it.
type Part struct {
	SetUp *Prog
	Tries int
}

// Compose joins parts. The new calls have plausible arguments and use the latest results that fit;
// makers are added for what the parts lack.
func (g *Generator) Compose(rnd *rand.Rand, call *Syscall, parts ...Part) *Prog {
	b := g.newBuilder(rnd, nil)
	for _, part := range parts {
		if part.SetUp != nil {
			b.files = nil
			for _, c := range part.SetUp.Clone().Calls {
				c.eachArg(func(a *Arg) { a.unplaced = isPointer(a) })
				b.add(c)
			}
		}
		latest := b.latest
		for try := range part.Tries {
			// Some calls want a value that is not plausible at all, so repeats are less careful.
			b.tame = try == 0 || !b.oneIn(4)
			b.latest = cmp.Or(latest, b.latest)
			b.call(call)
		}
	}
	return b.finish(nil)
}

// Extend returns p with new calls after it. They have plausible arguments, and act on the resource
// that p made or used last if they can.
func (g *Generator) Extend(rnd *rand.Rand, p *Prog, calls ...*Syscall) *Prog {
	b := g.newBuilder(rnd, p.Clone().Calls)
	latest := b.latest
	for _, call := range calls {
		b.tame = true
		b.latest = cmp.Or(latest, b.latest)
		b.call(call)
	}
	return b.finish(nil)
}

// Vary returns p with copies of its last call in place of that call, each with a few values changed.
func (g *Generator) Vary(rnd *rand.Rand, p *Prog, copies int) *Prog {
	calls := p.Clone().Calls
	b := g.newBuilder(rnd, calls[:len(calls)-1])
	for range copies {
		c := new(cloner).call(calls[len(calls)-1])
		c.eachArg(func(a *Arg) { a.unplaced = isPointer(a) })
		b.tame = b.oneIn(2)
		b.mutateCall(c)
		b.add(c)
	}
	return b.finish(nil)
}

// Precede returns p with new calls before its last, which act on that call's resources if they can.
func (g *Generator) Precede(rnd *rand.Rand, p *Prog, steps ...*Syscall) *Prog {
	calls := p.Clone().Calls
	last := calls[len(calls)-1:]
	b := g.newBuilder(rnd, calls[:len(calls)-1])
	b.tame = true
	for _, step := range steps {
		if used := last[0].Uses(); len(used) > 0 {
			b.latest = pick(rnd, used)
		}
		b.call(step)
	}
	return b.finish(last)
}

// Interleave returns p with its last call made several times, each after a few new calls on its resources.
func (g *Generator) Interleave(rnd *rand.Rand, p *Prog, times int) *Prog {
	calls := p.Clone().Calls
	last := calls[len(calls)-1]
	b := g.newBuilder(rnd, calls[:len(calls)-1])
	for range times {
		if used := last.Uses(); len(used) > 0 {
			b.latest = pick(rnd, used)
		}
		b.tame = b.oneIn(2)
		b.burst(1 + rnd.IntN(3))
		b.repeat(last)
	}
	return b.finish(nil)
}

// Uses returns the results of earlier calls that a call is given.
func (c *Call) Uses() (sources []*Arg) {
	c.eachArg(func(a *Arg) { addIf(&sources, a.Source, a.Source != nil) })
	return sources
}

func (c *Call) usesAny(sources []*Arg) bool {
	return slices.ContainsFunc(c.Uses(), func(source *Arg) bool { return slices.Contains(sources, source) })
}
