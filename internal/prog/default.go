package prog

import "strings"

func (f *Field) dir(outer Dir) Dir {
	if f.HasDir {
		return f.Dir
	}
	return outer
}

// DefaultProg returns a program of these calls with default arguments.
func (t *Target) DefaultProg(calls ...*Syscall) *Prog {
	p := &Prog{Target: t}
	for _, meta := range calls {
		p.Calls = append(p.Calls, t.defaultCall(meta))
	}
	p.placePointers()
	return p
}

func (t *Target) defaultCall(meta *Syscall) *Call {
	c := newCall(meta)
	for i, f := range meta.Args {
		t.fillDefault(c.Args[i], f.Type, DirIn)
	}
	c.eachArg(func(a *Arg) { a.unplaced = isPointer(a) && !a.IsSpecial() })
	t.settleConditions(c, t.defaultArg)
	c.assignLengths(nil)
	return c
}

func newCall(meta *Syscall) *Call {
	c := &Call{Meta: meta, Args: newArgs(len(meta.Args))}
	if meta.Ret != nil {
		c.Ret = &Arg{Type: meta.Ret, Dir: DirOut}
	}
	return c
}

// defaultArg returns the value that program text means by leaving one out.
func (t *Target) defaultArg(typ Type, dir Dir) *Arg {
	a := new(Arg)
	t.fillDefault(a, typ, dir)
	return a
}

func (t *Target) fillDefault(a *Arg, typ Type, dir Dir) {
	a.Type, a.Dir = typ, dir
	switch typ := typ.(type) {
	case *ConstType:
		a.Val = typ.Value
	case *ProcType:
		a.Val = everyProc
	case *ResourceType:
		a.Val = typ.Resource.Values[0]
	case *VmaType:
		if !typ.Optional {
			a.Aux = t.PageSize
		}
	case *PtrType:
		if !typ.Optional {
			a.Inner = []*Arg{t.defaultArg(typ.Elem, typ.ElemDir)}
		}
	case *BufferType:
		switch {
		case dir == DirOut:
			a.Val = typ.Size
		case len(typ.Values) == 1:
			a.Data = typ.Values[0]
		default:
			a.Data = strings.Repeat("\x00", int(typ.Size))
		}
	case *ArrayType:
		if typ.fixedCount() {
			a.Inner = newArgs(int(typ.MinLen))
			for _, elem := range a.Inner {
				t.fillDefault(elem, typ.Elem, dir)
			}
		}
	case *StructType:
		a.Inner = newArgs(len(typ.Fields))
		for i := range typ.Fields {
			t.fillDefault(a.Inner[i], typ.Fields[i].Type, typ.Fields[i].dir(dir))
		}
	case *UnionType:
		a.choose(typ.DefaultOption(), t.defaultArg)
	}
}

func (t *ArrayType) fixedCount() bool { return t.Ranged && t.MinLen == t.MaxLen }

// choose switches a union to an option, whose value build makes.
func (a *Arg) choose(option int, build func(Type, Dir) *Arg) {
	f := &a.Type.(*UnionType).Fields[option]
	a.Val, a.Inner = uint64(option), []*Arg{build(f.Type, f.dir(a.Dir))}
}
