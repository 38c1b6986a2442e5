package syzlang

import (
	"maps"
	"slices"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// use is one mention of a built-in type.
type use struct {
	*node
	// args is node.args without a trailing opt.
	args     []*node
	optional bool
	// width is the size of the call argument being compiled, or 0 in memory.
	width uint64
}

func (u use) common(size, align uint64) prog.TypeCommon {
	return prog.TypeCommon{Name: u.text, Size: size, Align: align, Optional: u.optional}
}

func (u use) wantArgs(least, most int, form string) {
	if len(u.args) < least || len(u.args) > most {
		panic(u.errorf("write "+form, "wrong number of arguments for %s", u.text))
	}
}

var builtins map[string]func(*compiler, use) prog.Type

func init() {
	builtins = map[string]func(*compiler, use) prog.Type{
		"const": (*compiler).constType, "flags": (*compiler).flagsType, "proc": (*compiler).procType,
		"csum": (*compiler).csumType, "fmt": (*compiler).fmtType,
		"ptr": (*compiler).ptrType, "ptr64": (*compiler).ptrType,
		"vma": (*compiler).vmaType, "vma64": (*compiler).vmaType,
		"array": (*compiler).arrayType, "void": (*compiler).voidType,
		"string": (*compiler).stringType, "stringnoz": (*compiler).stringType,
		"glob": (*compiler).globType, "text": (*compiler).textType,
		"compressed_image": (*compiler).imageType,
	}
	for name := range intSizes {
		builtins[name] = (*compiler).intType
	}
	for name := range lenKinds {
		builtins[name] = (*compiler).lenType
	}
}

// typeOf compiles a type. Width is the size of the call argument that it stands for, or 0 in memory.
func (c *compiler) typeOf(n *node, width uint64) prog.Type {
	c.enter(n.pos)
	defer c.leave()
	n = c.expandAliases(n)
	if n.kind != nodeName {
		panic(n.errorf("a fixed value is written const[value]", "expected a type"))
	}
	if _, isInt := intSizes[n.text]; len(n.colon) > 0 && !isInt {
		panic(n.colon[0].errorf("put the width on the base type, as in flags[set, int8:3]",
			"%s cannot be a bitfield", n.text))
	}
	u := use{node: n, width: width}
	u.args, u.optional = cutOpt(n.args)
	if build := builtins[n.text]; build != nil {
		return build(c, u)
	}
	d := c.types[n.text]
	if d == nil {
		c.unknownType(n)
	}
	checkArity(d, n, u.args)
	if d.kind != declResource {
		return c.aggregate(d, &node{pos: n.pos, text: n.text, args: u.args})
	}
	r := c.resource(d)
	t := &prog.ResourceType{IntCommon: r.base, Resource: r.Resource}
	t.Name = d.name
	t.Optional = u.optional
	return t
}

func (c *compiler) unknownType(n *node) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(builtins)), maps.Keys(c.types))
	hint := diag.DidYouMean(n.text, slices.Values(names))
	if c.sets[n.text] != nil {
		hint = "it is a set: write flags[" + n.text + "] or string[" + n.text + "]"
	}
	panic(n.errorf(hint, "unknown type %q", n.text))
}

// elementOf compiles what a pointer or an array holds.
func (c *compiler) elementOf(n *node) prog.Type {
	t := c.typeOf(n, 0)
	if scalar, ok := t.(prog.Scalar); ok && scalar.Int().BitLength != 0 {
		panic(n.errorf("", "only a struct field can be a bitfield"))
	}
	return t
}

var directions = map[string]prog.Dir{"in": prog.DirIn, "out": prog.DirOut, "inout": prog.DirInOut}

func (c *compiler) pointerCommon(u use) prog.TypeCommon {
	if u.text == "ptr64" || u.text == "vma64" {
		return u.common(8, 8)
	}
	return u.common(c.arch.PtrSize, c.arch.PtrSize)
}

func (c *compiler) ptrType(u use) prog.Type {
	u.wantArgs(2, 2, u.text+"[direction, type]")
	dir, ok := directions[u.args[0].text]
	if !ok {
		panic(u.args[0].errorf("the choices are in, out and inout", "unknown direction %q", u.args[0].text))
	}
	return &prog.PtrType{TypeCommon: c.pointerCommon(u), ElemDir: dir, Elem: c.elementOf(u.args[1])}
}

func (c *compiler) vmaType(u use) prog.Type {
	u.wantArgs(0, 1, "vma, vma[pages] or vma[low:high]")
	t := &prog.VmaType{TypeCommon: c.pointerCommon(u)}
	if len(u.args) == 1 {
		t.MinPages, t.MaxPages = c.counts(u.args[0])
		if t.MaxPages*c.arch.PageSize > prog.DataSize {
			panic(u.args[0].errorf("", "programs have only %d pages", prog.DataSize/c.arch.PageSize))
		}
	}
	return t
}

func (c *compiler) arrayType(u use) prog.Type {
	u.wantArgs(1, 2, "array[type], array[type, count] or array[type, low:high]")
	t := &prog.ArrayType{TypeCommon: u.common(0, 1), Elem: c.elementOf(u.args[0])}
	t.Ranged = len(u.args) == 2
	if t.Ranged {
		t.MinLen, t.MaxLen = c.counts(u.args[1])
	}
	if buffer := arrayAsBuffer(t); buffer != nil {
		return buffer
	}
	c.derived = append(c.derived, t)
	return t
}
