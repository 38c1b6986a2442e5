package prog

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// builder appends calls to a program, and knows what the calls so far have made.
type builder struct {
	*Generator
	rnd   *rand.Rand
	calls []*Call

	sources []*Arg
	// latest is the result that the last call with any made or used.
	latest       *Arg
	files, texts []string
	vmas         []*Arg

	// making holds the resources whose makers are being built, to stop endless chains.
	making []*Resource
	// budget is how many more values the current call may have before it takes the smallest ones.
	budget, depth int
	// taken is the result that the current call has last been given.
	taken *Arg
	// tame keeps to the values that a working program would pass.
	tame bool
	// sparse leaves most of a tame call's free integers 0, as a program that clears a struct and sets a few fields does.
	sparse bool
}

const (
	// Recursive types would otherwise make calls of any size.
	valuesPerCall = 400
	maxDepth      = 24
	// A longer chain of makers leaves no room in a program for calls that use the result.
	maxMakerChain = 5
	// A call can return thousands of handles, and looking through all for each argument is quadratic.
	maxSources = 128
)

func (g *Generator) newBuilder(rnd *rand.Rand, prefix []*Call) *builder {
	b := &builder{Generator: g, rnd: rnd, calls: make([]*Call, 0, MaxCalls), sources: make([]*Arg, 0, MaxCalls)}
	for _, c := range prefix {
		b.add(c)
	}
	return b
}

func (b *builder) oneIn(n int) bool { return b.rnd.IntN(n) == 0 }

// wild is oneIn for a choice that is meant to be wrong.
func (b *builder) wild(n int) bool { return !b.tame && b.oneIn(n) }

func (b *builder) add(c *Call) {
	b.calls = append(b.calls, c)
	earlier := len(b.sources)
	if c.Ret != nil {
		b.sources = append(b.sources, c.Ret)
	}
	c.eachArg(func(a *Arg) {
		switch t := a.Type.(type) {
		case *ResourceType:
			b.latest = cmp.Or(a.Source, b.latest)
			if a.isSource() {
				b.sources = append(b.sources, a)
			}
		case *VmaType:
			if !a.IsSpecial() {
				b.vmas = append(b.vmas, a)
			}
		case *BufferType:
			addIf(&b.files, a.Data, t.Kind == BufferFilename && a.Data != "")
			addIf(&b.texts, a.Data, t.Kind == BufferString && len(t.Values) == 0 && a.Data != "")
		}
	})
	if len(b.sources) > earlier {
		b.latest = b.sources[len(b.sources)-1]
	}
}

// finish returns the calls built, then the suffix, as a valid program.
func (b *builder) finish(suffix []*Call) *Prog {
	p := &Prog{Target: b.target, Calls: append(b.calls, suffix...)}
	p.Calls = p.Calls[:min(len(p.Calls), MaxCalls)]
	p.dropDanglingLinks()
	b.enterRing(p)
	p.placePointers()
	p.linkTables()
	return p
}

// Generate returns a new program of about length calls. It opens with the calls that make the
// resources of first, and first itself; nil stands for any call.
func (g *Generator) Generate(rnd *rand.Rand, first *Syscall, length int) *Prog {
	b := g.newBuilder(rnd, nil)
	if first != nil {
		b.call(first)
	}
	if b.oneIn(2) {
		b.burst(length - len(b.calls))
	}
	for len(b.calls) < length {
		b.call(b.nextCall())
	}
	return b.finish(nil)
}

// call appends a call, after any that must make its resources.
func (b *builder) call(meta *Syscall) *Call {
	defer func(budget, depth int) {
		b.budget = budget
		b.depth = depth
	}(b.budget, b.depth)
	b.budget = valuesPerCall
	b.depth = 0
	b.taken = nil
	// A generated description knows few ranges, and a struct is refused for any one field that is out of its own.
	if meta.Attrs.Automatic {
		defer func(tame, sparse bool) { b.tame, b.sparse = tame, sparse }(b.tame, b.sparse)
		b.tame = b.tame || !b.oneIn(3)
		b.sparse = b.tame && b.oneIn(2)
	}
	c := newCall(meta)
	for i := range meta.Args {
		b.fill(c.Args[i], meta.Args[i].Type, DirIn)
	}
	if i := c.imageArg(); i >= 0 && len(meta.Images) > 0 {
		c.Args[i].Inner[0].Data = pick(b.rnd, meta.Images)
	}
	c.assignLengths(nil)
	if meta.CallName == USBConnect {
		b.identify(c)
	}
	b.target.mend(c, b.arg)
	b.add(c)
	return c
}

func (b *builder) exhausted() bool { return b.budget <= 0 || b.depth > maxDepth }

func (b *builder) arg(typ Type, dir Dir) *Arg {
	a := new(Arg)
	b.fill(a, typ, dir)
	return a
}

// fill gives an empty value its type and content.
func (b *builder) fill(a *Arg, typ Type, dir Dir) {
	b.budget--
	if dir == DirOut && formOf(typ) == formNumber {
		b.target.fillDefault(a, typ, dir)
		return
	}
	b.depth++
	a.Type, a.Dir = typ, dir
	switch t := typ.(type) {
	case *ResourceType:
		b.resource(a, t)
	case Scalar:
		a.Val = b.scalar(t)
	case *VmaType:
		b.vma(a, t)
	case *BufferType:
		b.buffer(a, t)
	case *PtrType:
		switch {
		case t.Optional && (b.oneIn(5) || b.tame && b.oneIn(3) || b.exhausted()):
		case b.wild(300) || t.Elem.Common().Size > maxPointee:
			a.Val = b.rnd.Uint64N(uint64(len(specialPointers)))
		default:
			a.Inner = newArgs(1)
			b.fill(a.Inner[0], t.Elem, t.ElemDir)
			a.unplaced = true
		}
	case *ArrayType:
		a.Inner = newArgs(int(b.arrayLen(t)))
		for _, elem := range a.Inner {
			b.fill(elem, t.Elem, dir)
		}
	case *StructType:
		a.Inner = newArgs(len(t.Fields))
		for i := range t.Fields {
			b.fill(a.Inner[i], t.Fields[i].Type, t.Fields[i].dir(dir))
		}
		if fill := specialStructs[t.Name]; fill != nil {
			fill(b, a)
		} else if isTable(t.Name) {
			b.addPolicies(a)
		}
	case *UnionType:
		option := t.DefaultOption()
		if choice, ok := b.proven(t); ok && !b.exhausted() {
			option = int(choice.Val)
		} else if !b.exhausted() {
			option = b.rnd.IntN(len(t.Fields))
		}
		a.choose(option, b.arg)
	}
	b.depth--
}

// A larger pointee would not leave room for others in the data area.
const maxPointee = DataSize / 4

func (b *builder) arrayLen(t *ArrayType) uint64 {
	if b.exhausted() {
		return t.MinLen
	}
	most := uint64(4)
	if b.tame {
		most = 2
	} else if b.oneIn(10) {
		most = 32
	}
	if t.Ranged {
		return t.MinLen + b.rnd.Uint64N(min(t.MaxLen-t.MinLen, most)+1)
	}
	if b.oneIn(12) {
		return 0
	}
	return 1 + b.rnd.Uint64N(most)
}

func (b *builder) resource(a *Arg, t *ResourceType) {
	a.Source = nil
	a.Aux = 0
	a.Val = 0
	want := t.Resource
	// Only an array of a fixed and great length gets this far over the budget.
	if special := b.budget < -valuesPerCall || b.wild(40) || t.Optional && b.oneIn(4); !special {
		// An object of a related kind in the wrong place finds type confusions.
		if b.wild(30) {
			a.Source = b.existing(want.Lineage[0])
		} else if a.Source = b.existing(want.Name); a.Source == nil || b.wild(20) || a.Source == b.taken && b.oneIn(2) {
			// A call that takes two objects mostly wants two different ones.
			a.Source = cmp.Or(b.make(want), a.Source)
		}
	}
	b.taken = a.Source
	if a.Source == nil {
		a.Val = pick(b.rnd, want.Values)
	}
}

func (b *builder) existing(kind string) *Arg {
	fits := func(a *Arg) bool { return kind == anyResource.Name || a.Type.(*ResourceType).Resource.Is(kind) }
	if b.latest != nil && fits(b.latest) && (b.tame || b.oneIn(2)) {
		return b.latest
	}
	var chosen *Arg
	count := 0
	for _, source := range b.sources[max(len(b.sources)-maxSources, 0):] {
		if fits(source) {
			count++
			if b.oneIn(count) {
				chosen = source
			}
		}
	}
	return chosen
}

// make appends calls that make a resource, and returns it, or nil if that fails.
func (b *builder) make(want *Resource) *Arg {
	if len(b.making) >= maxMakerChain || slices.Contains(b.making, want) || len(b.calls) >= MaxCalls {
		return nil
	}
	b.making = append(b.making, want)
	defer func() { b.making = b.making[:len(b.making)-1] }()
	maker := b.draw(b.rnd, func() []*Syscall {
		// A maker that needs the resource itself, such as dup, is of no use for a first one.
		makers := b.makers[want.Name]
		if len(makers) == 0 {
			return nil
		}
		i := b.rnd.IntN(len(makers))
		if slices.Contains(b.target.usage(makers[i]).needs, want) && b.existing(want.Name) == nil {
			return nil
		}
		return makers[i : i+1]
	})
	if maker == nil {
		return nil
	}
	var made []*Arg
	b.call(maker).eachSource(func(a *Arg) { addIf(&made, a, a.Type.(*ResourceType).Resource.Is(want.Name)) })
	if len(made) == 0 {
		return nil
	}
	return pick(b.rnd, made)
}

// Mappings come from the end of the data area, away from pointees, and from few enough pages to
// overlap each other often.
const vmaWindowPages = 32

func (b *builder) vma(a *Arg, t *VmaType) {
	page, total := b.target.PageSize, DataSize/b.target.PageSize
	a.Val = 0
	a.Aux = 0
	if t.Optional && b.oneIn(5) {
		return
	}
	pages, window := 1+b.rnd.Uint64N(4), uint64(vmaWindowPages)
	if b.oneIn(40) {
		pages = 1 + b.rnd.Uint64N(total/4)
		window = total / 2
	}
	if t.MaxPages != 0 {
		pages = max(t.MinPages+b.rnd.Uint64N(t.MaxPages-t.MinPages+1), 1)
	}
	first := total - pages - b.rnd.Uint64N(min(window, total-pages+1))
	if len(b.vmas) > 0 && !b.oneIn(4) {
		other := pick(b.rnd, b.vmas)
		first = other.Val / page
		if b.oneIn(3) {
			first += b.rnd.Uint64N(other.Aux/page + 1)
		} else if t.MaxPages == 0 && b.oneIn(2) {
			pages = other.Aux / page
		}
	}
	a.Val = min(first, total-pages) * page
	a.Aux = pages * page
}
