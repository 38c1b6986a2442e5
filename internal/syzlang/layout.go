package syzlang

import "longtail/internal/prog"

// maxTypeSize keeps all arithmetic on sizes far from overflow.
const maxTypeSize = 1 << 31

type layoutState uint8

const (
	layoutNotStarted layoutState = iota
	layoutStarted
	layoutDone
)

func (c *compiler) layOutAll() {
	for _, a := range c.pending {
		if len(c.errs) == 0 {
			c.try(func() { c.layOut(a.typ) })
		}
	}
	for _, array := range c.derived {
		if len(c.errs) == 0 {
			c.try(func() { c.layOut(array) })
		}
	}
	if len(c.errs) == 0 {
		c.checkRecursion()
	}
}

// layOut settles the size and alignment of t and of all that it holds by value.
func (c *compiler) layOut(t prog.Type) {
	if array, ok := t.(*prog.ArrayType); ok {
		c.layOutArray(array)
		return
	}
	if union, ok := t.(*prog.UnionType); ok && union.Conditional {
		c.layOut(union.Fields[0].Type)
		union.Align = union.Fields[0].Type.Common().Align
		return
	}
	a := c.byType[t]
	if a == nil || a.state != layoutNotStarted {
		return
	}
	c.enter(a.decl.pos)
	defer c.leave()
	// A type that is met again inside itself can only be of variable size.
	a.state, t.Common().Varlen = layoutStarted, true
	switch t := t.(type) {
	case *prog.StructType:
		c.layOutStruct(a, t)
	case *prog.UnionType:
		c.layOutUnion(a, t)
	}
	common := t.Common()
	if a.size != 0 {
		if common.Varlen || common.Size > a.size {
			panic(a.decl.errorf("", "%s does not always fit its size[%d]", common.Name, a.size))
		}
		common.Size = a.size
	}
	if common.Size > maxTypeSize {
		panic(a.decl.errorf("", "%s is larger than %d bytes", common.Name, uint64(maxTypeSize)))
	}
	a.state = layoutDone
}

func (c *compiler) layOutArray(t *prog.ArrayType) {
	c.layOut(t.Elem)
	elem := t.Elem.Common()
	t.Align = elem.Align
	t.Varlen = elem.Varlen || !t.Ranged || t.MinLen != t.MaxLen
	t.Size = 0
	if !t.Varlen {
		t.Size = min(elem.Size*t.MinLen, maxTypeSize+1)
	}
}

func (c *compiler) layOutUnion(a *aggregate, t *prog.UnionType) {
	var size uint64
	for i, f := range t.Fields {
		c.layOut(f.Type)
		option := f.Type.Common()
		if option.Varlen && !a.varlen {
			panic(a.decl.fields[i].errorf("add [varlen] after the union", "option %s has no fixed size", f.Name))
		}
		size = max(size, option.Size)
		t.Align = max(t.Align, option.Align)
	}
	t.Varlen = a.varlen
	if !t.Varlen {
		t.Size = size
	}
}

func roundUp(value, unit uint64) uint64 { return (value + unit - 1) / unit * unit }

// layOutStruct places fields as GCC does.
func (c *compiler) layOutStruct(a *aggregate, t *prog.StructType) {
	var bit, endBit uint64
	varlen := false
	for i := range t.Fields {
		f := &t.Fields[i]
		c.layOut(f.Type)
		common, align := f.Type.Common(), uint64(1)
		// A tail starts where the one before it ends.
		followsTail := i != 0 && i != t.Overlay && t.Fields[i-1].Type.Common().Varlen
		if !a.packed && !followsTail {
			align = common.Align
		}
		if i == t.Overlay {
			bit = 0
		}
		if scalar, ok := f.Type.(prog.Scalar); ok && scalar.Int().BitLength != 0 {
			f.Offset, bit = placeBitfield(scalar.Int(), bit, align)
		} else {
			f.Offset = roundUp(bit, align*8) / 8
			bit = f.Offset * 8
			if !common.Varlen {
				bit += common.Size * 8
			}
		}
		if common.Varlen && !a.packed && i != len(t.Fields)-1 && i != t.Overlay-1 && !c.tailGoesOn(t.Fields[i+1]) {
			panic(a.decl.fields[i].errorf("move it to the end, or add [packed] after the struct",
				"field %s has no fixed size, and others follow it", f.Name))
		}
		varlen = varlen || common.Varlen
		endBit = max(endBit, bit)
		t.Align = max(t.Align, align)
	}
	if t.AlignAttr != 0 {
		t.Align = t.AlignAttr
	}
	t.Varlen, t.Size = varlen, roundUp(endBit, 8)/8
	if !varlen {
		t.Size = roundUp(t.Size, t.Align)
	}
}

// tailGoesOn reports whether next may follow a field of no fixed size in a struct that is not packed.
func (c *compiler) tailGoesOn(next prog.Field) bool {
	if !c.severalTails {
		return false
	}
	c.layOut(next.Type)
	return next.Type.Common().Varlen
}

// placeBitfield continues the storage unit around bit if the field fits there, or starts the next.
func placeBitfield(t *prog.IntCommon, bit, align uint64) (unitOffset, nextBit uint64) {
	unitBit := bit - bit%(align*8)
	if bit+t.BitLength > unitBit+t.Size*8 {
		unitBit = roundUp(bit, align*8)
		bit = unitBit
	}
	t.BitOffset = bit - unitBit
	return unitBit / 8, bit + t.BitLength
}

// checkRecursion refuses types whose default value would never end.
func (c *compiler) checkRecursion() {
	states := map[*aggregate]layoutState{}
	var visit func(t prog.Type)
	visit = func(t prog.Type) {
		a := c.byType[t]
		if a != nil {
			switch states[a] {
			case layoutStarted:
				panic(a.decl.errorf("break the cycle with an opt pointer or an array of any length",
					"%s always contains itself", t.Common().Name))
			case layoutDone:
				return
			}
			states[a] = layoutStarted
			c.enter(a.decl.pos)
			defer func() { states[a] = layoutDone; c.leave() }()
		}
		switch t := t.(type) {
		case *prog.PtrType:
			if !t.Optional {
				visit(t.Elem)
			}
		case *prog.ArrayType:
			if t.MinLen > 0 {
				visit(t.Elem)
			}
		case *prog.UnionType:
			visit(t.Fields[t.DefaultOption()].Type)
		case *prog.StructType:
			for _, f := range t.Fields {
				visit(f.Type)
			}
		}
	}
	for _, a := range c.pending {
		c.try(func() { visit(a.typ) })
	}
}
