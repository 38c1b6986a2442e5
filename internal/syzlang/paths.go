package syzlang

import (
	"slices"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// path compiles "a:b:c" and remembers where it was written, for checkPaths.
func (c *compiler) path(n *node) prog.Path {
	parts := append([]*node{n}, n.colon...)
	path := make(prog.Path, len(parts))
	for i, part := range parts {
		if part.kind != nodeName {
			panic(part.errorf("", "expected the name of a field"))
		}
		path[i] = part.text
	}
	c.pathNodes[&path[0]] = parts
	return path
}

// checkPaths makes sure that lengths and conditions name fields that exist. A path that leaves
// its own struct depends on where that struct is used, so only its first step is checked.
func (c *compiler) checkPaths(calls []*prog.Syscall) {
	for _, call := range calls {
		c.try(func() { c.checkFields(call.Args, call.Args) })
	}
	for _, a := range c.pending {
		c.try(func() {
			switch t := a.typ.(type) {
			case *prog.StructType:
				c.checkFields(t.Fields, t.Fields)
			case *prog.UnionType:
				c.checkFields(t.Fields, nil)
			}
		})
	}
}

func (c *compiler) checkFields(fields, siblings []prog.Field) {
	for _, f := range fields {
		c.checkCondition(f.Cond, siblings)
		switch t := pointee(f.Type).(type) {
		case *prog.LenType:
			c.checkPath(c.pathNodes[&t.Path[0]], siblings)
		case *prog.UnionType:
			if t.Conditional {
				c.checkFields(t.Fields, siblings)
			}
		}
	}
}

func (c *compiler) checkCondition(e *prog.Expr, siblings []prog.Field) {
	if e == nil {
		return
	}
	if e.Op == prog.ExprField {
		c.checkPath(c.pathNodes[&e.Path[0]], siblings)
	}
	c.checkCondition(e.Left, siblings)
	c.checkCondition(e.Right, siblings)
}

func (c *compiler) checkPath(path []*node, fields []prog.Field) {
	for step, part := range path {
		i := slices.IndexFunc(fields, func(f prog.Field) bool { return f.Name == part.text })
		if i < 0 {
			if step == 0 && (part.is(prog.PathParent) || part.is(prog.PathSyscall) || c.types[part.text] != nil) {
				return
			}
			names := []string{prog.PathParent}
			for _, f := range fields {
				names = append(names, f.Name)
			}
			panic(part.errorf(diag.DidYouMean(part.text, slices.Values(names)), "there is no field %q here", part.text))
		}
		inner, ok := pointee(fields[i].Type).(*prog.StructType)
		fields = nil
		if ok {
			fields = inner.Fields
		}
	}
}

func pointee(t prog.Type) prog.Type {
	for {
		ptr, ok := t.(*prog.PtrType)
		if !ok {
			return t
		}
		t = ptr.Elem
	}
}
