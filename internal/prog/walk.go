package prog

func (a *Arg) each(visit func(*Arg)) {
	visit(a)
	for _, inner := range a.Inner {
		inner.each(visit)
	}
}

// eachArg visits every value that the call is given, outer ones first.
func (c *Call) eachArg(visit func(*Arg)) {
	for _, arg := range c.Args {
		arg.each(visit)
	}
}

// eachSource visits the results that later calls can use.
func (c *Call) eachSource(visit func(*Arg)) {
	if c.Ret != nil {
		visit(c.Ret)
	}
	c.eachArg(func(a *Arg) {
		if a.isSource() {
			visit(a)
		}
	})
}

// place says where a value lies within its call.
type place struct {
	call *Call
	// parents holds the enclosing structs and unions, outermost first. It is reused between visits.
	parents []*Arg
	// pointer is the nearest pointer above the value, or nil for a direct argument.
	pointer *Arg
	offset  uint64
}

// address returns the value's offset into the data area.
func (at place) address() uint64 { return at.pointer.Val + at.offset }

// walk is eachArg with each value's place. Visit may replace what the value holds.
func (c *Call) walk(visit func(*Arg, place)) { c.walkIn(make([]*Arg, 0, 8), visit) }

// walkIn is walk with room for the parents.
func (c *Call) walkIn(room []*Arg, visit func(*Arg, place)) {
	at := place{call: c, parents: room}
	for _, arg := range c.Args {
		arg.walk(at, visit)
	}
}

func (a *Arg) walk(at place, visit func(*Arg, place)) {
	visit(a, at)
	if len(a.Inner) == 0 {
		return
	}
	switch a.Type.(type) {
	case *PtrType:
		at.pointer = a
		at.offset = 0
	case *UnionType, *StructType:
		at.parents = append(at.parents, a)
	}
	// A message's last part is mostly its largest, and nothing follows that needs its size.
	last := len(a.Inner) - 1
	if t, ok := a.Type.(*StructType); ok {
		start, shift := at.offset, uint64(0)
		for i, field := range a.Inner {
			if i == t.Overlay {
				shift = 0
			}
			at.offset = start + t.Fields[i].Offset + shift
			field.walk(at, visit)
			if i < last && field.Type.Common().Varlen {
				shift += field.Size()
			}
		}
		return
	}
	for i, inner := range a.Inner {
		inner.walk(at, visit)
		if i < last {
			at.offset += inner.Size()
		}
	}
}
