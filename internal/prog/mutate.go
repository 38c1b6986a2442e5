package prog

import (
	"math/rand/v2"
	"slices"
)

// Mutation is one way to change a program.
type Mutation uint8

// The mutations.
const (
	// MutateInsert adds calls, mostly near the end, where the program has built up its state.
	MutateInsert Mutation = iota
	// MutateRemove deletes a call.
	MutateRemove
	// MutateArgs changes a few values of one call.
	MutateArgs
	// MutateSplice adds the calls of another program, joined to this one's resources.
	MutateSplice
	// MutateRepeat copies a call to a later place: second uses take other paths than first ones.
	MutateRepeat
	// MutateRace runs two calls at the same time, many times over.
	MutateRace
	// MutateBurst adds a run of calls on one kind of resource, which walks its states.
	MutateBurst
	// Mutations is the number of mutations.
	Mutations
)

func (m Mutation) String() string {
	return [...]string{"insert", "remove", "arguments", "splice", "repeat", "race", "burst"}[m]
}

// Mutate returns a copy of p that is changed in one way, and then in any further ones. Only MutateSplice reads other.
func (g *Generator) Mutate(rnd *rand.Rand, p *Prog, kind Mutation, other *Prog, further ...Mutation) *Prog {
	p = g.mutate(rnd, p.Clone().Calls, kind, other)
	for _, kind := range further {
		p = g.mutate(rnd, p.Calls, kind, other)
	}
	return p
}

func (g *Generator) mutate(rnd *rand.Rand, calls []*Call, kind Mutation, other *Prog) *Prog {
	if len(calls) == 0 {
		return g.Generate(rnd, nil, 1)
	}
	// The last call of a minimised program is the one that found something.
	index := len(calls) - 1
	if rnd.IntN(2) == 0 {
		index = rnd.IntN(len(calls))
	}
	switch {
	case kind == MutateRemove && len(calls) > 1:
		return g.newBuilder(rnd, nil).finish(slices.Delete(calls, index, index+1))
	case kind == MutateArgs && calls[index].mutable():
		b := g.newBuilder(rnd, calls[:index])
		b.mutateCall(calls[index])
		return b.finish(calls[index:])
	case kind == MutateSplice:
		b := g.newBuilder(rnd, calls[:index+1])
		b.splice(other)
		return b.finish(calls[index+1:])
	case kind == MutateRepeat:
		at := index + 1 + rnd.IntN(len(calls)-index)
		b := g.newBuilder(rnd, calls[:at])
		b.repeat(calls[index])
		return b.finish(calls[at:])
	case kind == MutateBurst:
		b := g.newBuilder(rnd, calls[:index+1])
		b.burst(minBurst + rnd.IntN(maxBurst-minBurst+1))
		return b.finish(calls[index+1:])
	case kind == MutateRace:
		b := g.newBuilder(rnd, calls[:index+1])
		b.race(calls[index])
		return b.finish(calls[index+1:])
	}
	at := index + min(rnd.IntN(3), 1)
	b := g.newBuilder(rnd, calls[:at])
	for more := true; more; more = b.oneIn(2) {
		b.call(b.nextCall())
	}
	return b.finish(calls[at:])
}

// A program's own cost dwarfs that of most calls, so a long run of them is nearly free.
const minBurst, maxBurst = 4, 20

// burst appends calls that all take the kind of resource that the program used last.
func (b *builder) burst(count int) {
	var focus *Arg
	for range count {
		if focus == nil && len(b.sources) > 0 {
			focus = b.recentSource()
		}
		var call *Syscall
		if focus != nil {
			call = b.draw(b.rnd, func() []*Syscall { return b.takersOf(focus) })
		}
		if call == nil {
			call = b.nextCall()
		}
		b.call(call)
	}
}

func (b *builder) splice(other *Prog) {
	calls := other.Clone().Calls
	replaced := map[*Arg]*Arg{}
	for i, c := range calls {
		c.eachArg(func(a *Arg) {
			if source := replaced[a.Source]; source != nil {
				a.Source = source
			}
			a.unplaced = isPointer(a)
		})
		if c.Ret != nil && i < len(calls)-1 && !b.oneIn(4) {
			if own := b.existing(c.Meta.Ret.Resource.Name); own != nil {
				replaced[c.Ret] = own
				continue
			}
		}
		b.add(c)
	}
}

func (b *builder) repeat(c *Call) {
	again := new(cloner).call(c)
	if again.mutable() && b.oneIn(2) {
		again.eachArg(func(a *Arg) { a.unplaced = isPointer(a) })
		b.mutateCall(again)
	}
	b.add(again)
}
