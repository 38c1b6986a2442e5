package prog

import (
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"longtail/internal/usbid"
)

// Generator makes and mutates programs over a set of enabled calls. It is safe for concurrent use.
type Generator struct {
	target *Target
	calls  []*Syscall
	// makers and takers list calls by the name of a resource. A maker of a sock also makes an fd.
	makers, takers map[string][]*Syscall
	byFile         map[string][]*Syscall
	globs          map[string][]string
	// fileWork lists, by call name, the variants that work on any file.
	fileWork  map[string][]*Syscall
	usbTables []usbid.Table
	compared  comparedFields
	// tolerances holds a *tolerance for each call that takes an image.
	tolerances sync.Map
	// weights holds, by call ID, the bits of the chance that a call is kept once drawn.
	weights []atomic.Uint64

	mu sync.RWMutex
	// worked holds, by union or by the name of a set of strings, the choices of calls that succeeded.
	worked map[any][]Arg
}

// NewGenerator returns a generator for the enabled calls. Globs gives the paths that each glob
// pattern matches in the guest.
func NewGenerator(t *Target, enabled []*Syscall, globs map[string][]string) (*Generator, error) {
	g := &Generator{
		target: t, globs: globs, worked: map[any][]Arg{}, fileWork: map[string][]*Syscall{},
		makers: map[string][]*Syscall{}, takers: map[string][]*Syscall{}, byFile: map[string][]*Syscall{},
		weights: make([]atomic.Uint64, len(t.Syscalls)),
	}
	for _, call := range enabled {
		if call.Attrs.Disabled || !call.CanGenerate() {
			continue
		}
		g.calls = append(g.calls, call)
		g.byFile[call.File] = append(g.byFile[call.File], call)
		g.SetWeight(call, 1)
		if name := t.fileWorkOf(call); name != "" {
			g.fileWork[name] = append(g.fileWork[name], call)
		}
		for _, r := range t.usage(call).makes {
			for _, kind := range r.Lineage {
				g.makers[kind] = append(g.makers[kind], call)
			}
		}
		for _, r := range t.usage(call).takes {
			g.takers[r.Name] = append(g.takers[r.Name], call)
		}
	}
	if len(g.calls) == 0 {
		return nil, errors.New("no enabled call can be generated")
	}
	return g, nil
}

// SetWeight scales how often a call is chosen, from 0 to the usual 1.
func (g *Generator) SetWeight(call *Syscall, weight float64) {
	g.weights[call.ID].Store(math.Float64bits(weight))
}

// Weight returns what SetWeight set. It is 0 for a call that is never generated.
func (g *Generator) Weight(call *Syscall) float64 {
	return math.Float64frombits(g.weights[call.ID].Load())
}

func pick[T any](rnd *rand.Rand, items []T) T { return items[rnd.IntN(len(items))] }

// Past this many refusals, the weights of all that is on offer must be near 0.
const maxDraws = 20

// draw picks from the lists that offer returns, and keeps a call with the chance of its weight.
func (g *Generator) draw(rnd *rand.Rand, offer func() []*Syscall) *Syscall {
	for range maxDraws {
		if calls := offer(); len(calls) > 0 {
			if call := pick(rnd, calls); rnd.Float64() < g.Weight(call) {
				return call
			}
		}
	}
	return nil
}

// nextCall chooses a call to follow those built so far. Bugs hide in the states of one object, so
// most calls act on a resource that the program already has.
func (b *builder) nextCall() *Syscall {
	call := b.draw(b.rnd, func() []*Syscall {
		switch roll := b.rnd.IntN(100); {
		case len(b.calls) == 0 || roll < 8:
			return b.Generator.calls
		case roll < 80 && len(b.sources) > 0:
			return b.takersOf(b.recentSource())
		}
		return b.byFile[pick(b.rnd, b.calls).Meta.File]
	})
	if call == nil {
		return pick(b.rnd, b.Generator.calls)
	}
	return call
}

// recentSource picks a result, half the time one that the latest call made or used.
func (b *builder) recentSource() *Arg {
	if b.latest != nil && b.oneIn(2) {
		return b.latest
	}
	return pick(b.rnd, b.sources)
}

// takersOf returns the calls for a result's own kind or, less often, for a more general one.
// A kind with few calls of its own leans more on its ancestors'.
func (b *builder) takersOf(source *Arg) []*Syscall {
	lineage := source.Type.(*ResourceType).Resource.Lineage
	kind := len(lineage) - 1
	for kind > 0 && (b.oneIn(8) || b.rnd.IntN(len(b.takers[lineage[kind]])+2) < 2) {
		kind--
	}
	return b.takers[lineage[kind]]
}
