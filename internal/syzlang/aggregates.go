package syzlang

import (
	"math/bits"
	"strings"

	"longtail/internal/prog"
)

// aggregate is a struct or union, or one instance of such a template, while it is compiled.
type aggregate struct {
	typ  prog.Type
	decl *decl
	args []*node

	packed, varlen bool
	// size is size[N], or 0.
	size  uint64
	state layoutState
}

// aggregate returns the type at once and leaves its fields for later, so types may be recursive.
func (c *compiler) aggregate(d *decl, instance *node) prog.Type {
	var name strings.Builder
	instance.spell(&name)
	if name.Len() > maxInstanceName {
		panic(instance.errorf("does the template refer to itself?",
			"the arguments of %s grow past %d bytes", d.name, maxInstanceName))
	}
	if a := c.aggregates[name.String()]; a != nil {
		return a.typ
	}
	c.spend(instance.pos, name.Len()/8)
	common := prog.TypeCommon{Name: name.String(), Align: 1}
	a := &aggregate{typ: &prog.StructType{TypeCommon: common}, decl: d, args: instance.args}
	if d.kind == declUnion {
		a.typ = &prog.UnionType{TypeCommon: common}
	}
	c.aggregates[common.Name] = a
	c.byType[a.typ] = a
	c.pending = append(c.pending, a)
	return a.typ
}

func (c *compiler) fill(a *aggregate) {
	d := a.decl
	if len(d.fields) == 0 {
		panic(d.errorf("for no bytes, give it a field of type void", "%s has no fields", d.name))
	}
	checkFieldNames(d)
	for _, attr := range c.substituteAll(d.attrs, d.params, a.args) {
		c.aggregateAttribute(a, attr)
	}
	fields := make([]prog.Field, len(d.fields))
	for i, f := range d.fields {
		c.missing = ""
		fields[i] = prog.Field{Name: f.name, Type: c.typeOf(c.substitute(f.typ, d.params, a.args), 0)}
		for _, attr := range c.substituteAll(f.attrs, d.params, a.args) {
			c.fieldAttribute(a, i, &fields[i], attr)
		}
	}
	switch t := a.typ.(type) {
	case *prog.UnionType:
		if last := len(fields) - 1; fields[last].Cond != nil {
			panic(d.fields[last].errorf("add an option to fall back on",
				"the last option of a union cannot have a condition"))
		}
		t.Fields = fields
	case *prog.StructType:
		for i := range fields {
			f := &fields[i]
			if t.Overlay != 0 {
				f.HasDir = true
				f.Dir = prog.DirIn
				if i >= t.Overlay {
					f.Dir = prog.DirOut
				}
			}
			if f.Cond != nil {
				f.Type = conditional(d.fields[i], f)
				f.Cond = nil
			}
		}
		t.Fields = fields
	}
}

// conditional returns the union that stands for a struct field with a condition.
func conditional(declared field, f *prog.Field) prog.Type {
	if scalar, ok := f.Type.(prog.Scalar); ok && scalar.Int().BitLength != 0 {
		panic(declared.errorf("", "a bitfield cannot have a condition"))
	}
	return &prog.UnionType{
		TypeCommon:  prog.TypeCommon{Name: "_" + f.Name, Varlen: true, Align: 1},
		Conditional: true,
		Fields:      []prog.Field{{Name: "value", Type: f.Type, Cond: f.Cond}, {Name: "void", Type: voidType()}},
	}
}

func (c *compiler) aggregateAttribute(a *aggregate, n *node) {
	t, isStruct := a.typ.(*prog.StructType)
	switch {
	case n.is("size"):
		c.missing = ""
		_, a.size = c.counts(onlyArgument(n))
		if c.missing != "" {
			a.size = 0
		}
	case n.is("packed") && isStruct:
		a.packed = true
	case n.is("align") && isStruct:
		t.AlignAttr = c.constant(onlyArgument(n))
		if bits.OnesCount64(t.AlignAttr) != 1 || t.AlignAttr > 1<<30 {
			panic(n.errorf("", "an alignment is a power of two up to 2^30"))
		}
	case n.is("varlen") && !isStruct:
		a.varlen = true
	case isStruct:
		unknownAttribute(n, "packed", "align", "size")
	default:
		unknownAttribute(n, "varlen", "size")
	}
}

func (c *compiler) fieldAttribute(a *aggregate, index int, f *prog.Field, n *node) {
	t, isStruct := a.typ.(*prog.StructType)
	dir, isDir := directions[n.text]
	switch {
	case isDir:
		f.Dir = dir
		f.HasDir = true
	case n.is("if"):
		f.Cond = c.condition(onlyArgument(n))
	case n.is("out_overlay") && isStruct:
		if index == 0 || t.Overlay != 0 {
			panic(n.errorf("", "out_overlay goes on one field, after the input fields"))
		}
		t.Overlay = index
	default:
		unknownAttribute(n, "in", "out", "inout", "if", "out_overlay")
	}
}

var exprOps = map[string]prog.ExprOp{
	"&": prog.ExprAnd, "==": prog.ExprEqual, "!=": prog.ExprNotEqual, "||": prog.ExprOr,
}

func (c *compiler) condition(n *node) *prog.Expr {
	c.enter(n.pos)
	defer c.leave()
	switch {
	case n.kind == nodeOperator:
		return &prog.Expr{Op: exprOps[n.text], Left: c.condition(n.args[0]), Right: c.condition(n.args[1])}
	case n.is("value"):
		return &prog.Expr{Op: prog.ExprField, Path: c.path(onlyArgument(n))}
	}
	return &prog.Expr{Op: prog.ExprConst, Value: c.constant(n)}
}
