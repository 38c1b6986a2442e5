package prog

import "slices"

// Test reports whether a smaller program, in which the call of interest has this index, still
// does what the original did.
type Test func(p *Prog, call int) bool

const chunk = 4

// Minimize removes the calls and properties that test does not need. It keeps the call at index
// call, if that is not -1, and returns its new index.
func Minimize(p *Prog, call int, test Test) (*Prog, int) {
	// Without its maker a resource is a bad handle, which is not worth a run to find out.
	needed := make([]bool, len(p.Calls))
	if call >= 0 {
		needed = p.makersOf(call)
	}
	// try drops the calls for which drop is true, unless they are needed, if the test still passes.
	try := func(drop func(index int) bool) bool {
		keep := func(i int) bool { return needed[i] || !drop(i) }
		index := -1
		var stillNeeded []bool
		for i := range p.Calls {
			if i == call {
				index = len(stillNeeded)
			}
			if keep(i) {
				stillNeeded = append(stillNeeded, needed[i])
			}
		}
		if len(stillNeeded) == len(p.Calls) || len(stillNeeded) == 0 {
			return false
		}
		smaller := p.Filter(keep)
		if !test(smaller, index) {
			return false
		}
		p, call, needed = smaller, index, stillNeeded
		return true
	}
	// Most calls need only the makers of their resources, and one run can show that.
	if call >= 0 && !try(func(int) bool { return true }) {
		try(func(i int) bool { return i > call })
	}
	// A long program is mostly filler, which goes quicker in runs of calls.
	for end := len(p.Calls); end >= chunk && len(p.Calls) >= 2*chunk; end -= chunk {
		try(func(i int) bool { return i >= end-chunk && i < end })
	}
	for i := len(p.Calls) - 1; i >= 0; i-- {
		try(func(other int) bool { return other == i })
	}
	if slices.ContainsFunc(p.Calls, func(c *Call) bool { return c.Props != Props{} }) {
		if plain := p.WithoutProps(); test(plain, call) {
			p = plain
		}
	}
	return p, call
}

// WithoutProps returns a copy of p in which every call runs once, in order, with no fault.
func (p *Prog) WithoutProps() *Prog {
	p = p.Clone()
	for _, c := range p.Calls {
		c.Props = Props{}
	}
	return p
}

// makersOf marks a call and those whose results it uses, directly or not.
func (p *Prog) makersOf(call int) []bool {
	needed, wanted := make([]bool, len(p.Calls)), map[*Arg]bool{}
	needed[call] = true
	for i := call; i >= 0; i-- {
		p.Calls[i].eachSource(func(a *Arg) { needed[i] = needed[i] || wanted[a] })
		if needed[i] {
			p.Calls[i].eachArg(func(a *Arg) {
				if a.Source != nil {
					wanted[a.Source] = true
				}
			})
		}
	}
	return needed
}

// Simplify shrinks the values that test does not need: it drops optional pointees and array
// elements, halves blobs and zeroes integers.
func Simplify(p *Prog, call int, test Test) *Prog {
	for i := range p.Calls {
		for n := 0; !p.Calls[i].Meta.Attrs.NoMinimize && p.Calls[i].nthArg(n) != nil; n++ {
			for step := 0; ; {
				simpler := p.Clone()
				c := simpler.Calls[i]
				a := c.nthArg(n)
				edit := simplification(a, step)
				if edit == nil {
					break
				}
				p.Target.change(c, a, p.Target.defaultArg, edit)
				simpler.dropDanglingLinks()
				simpler.placePointers()
				if simpler.Text() != p.Text() && test(simpler, call) {
					p = simpler
				} else {
					step++
				}
			}
		}
	}
	return p
}

// simplification returns the edit to try on a after step others have failed, or nil.
func simplification(a *Arg, step int) func() {
	switch t := a.Type.(type) {
	case *IntType, *FlagsType:
		if step == 0 && a.Val != 0 {
			return func() { a.Val = 0 }
		}
	case *PtrType:
		if step == 0 && t.Optional && !a.IsSpecial() {
			return func() {
				a.Val = 0
				a.Inner = nil
			}
		}
	case *ArrayType:
		if step < len(a.Inner) && uint64(len(a.Inner)) > t.MinLen {
			return func() { a.Inner = slices.Delete(a.Inner, step, step+1) }
		}
	case *BufferType:
		if size := uint64(len(a.Data)); step == 0 && t.Kind == BufferBlob && t.Varlen && size > t.MinLen {
			return func() { a.Data = a.Data[:max(size/2, t.MinLen)] }
		}
	}
	return nil
}
