package syzlang

import (
	"maps"
	"slices"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// intSizes gives 0 for the size of a pointer.
var intSizes = map[string]uint64{
	"int8": 1, "int16": 2, "int32": 4, "int64": 8, "intptr": 0,
	"int16be": 2, "int32be": 4, "int64be": 8,
}

// baseInt compiles the size, byte order and bit width of an integer type.
func (c *compiler) baseInt(n *node) prog.IntCommon {
	n = c.expandAliases(n)
	size, ok := intSizes[n.text]
	if !ok || n.kind != nodeName {
		panic(n.errorf(diag.DidYouMean(n.text, maps.Keys(intSizes)), "expected an integer type, found %q", n.text))
	}
	t := prog.IntCommon{TypeCommon: prog.TypeCommon{Name: n.text, Size: size, Align: size}}
	switch size {
	case 0:
		t.Size = c.arch.PtrSize
		t.Align = c.arch.PtrSize
	case 8:
		t.Align = c.arch.Int64Align
	}
	if n.text[len(n.text)-2:] == "be" {
		t.Format = prog.FormatBigEndian
	}
	if len(n.colon) > 0 {
		t.BitLength = c.constant(n.colon[0])
		if t.BitLength == 0 || t.BitLength > t.Size*8 || len(n.colon) > 1 {
			panic(n.colon[0].errorf("", "a bitfield of %s has 1 to %d bits", n.text, t.Size*8))
		}
	}
	return t
}

// based compiles the base of a type with own arguments: the last one in memory, none in a call.
func (c *compiler) based(u use, own int, form string) prog.IntCommon {
	t := prog.IntCommon{TypeCommon: u.common(u.width, u.width)}
	if u.width != 0 {
		u.wantArgs(own, own+1, u.text+"["+form+"]")
	} else {
		u.wantArgs(own+1, own+1, u.text+"["+form+", base], with a base such as int32")
	}
	if len(u.args) > own {
		t = c.baseInt(u.args[own])
	}
	// An alias may bring a base into a call, where the register's width still decides.
	if u.width != 0 && t.Format == prog.FormatNative {
		t.Size = u.width
	}
	t.Name = u.text
	t.Optional = u.optional
	return t
}

func (c *compiler) intType(u use) prog.Type {
	u.wantArgs(0, 2, u.text+", "+u.text+"[low:high] or "+u.text+"[low:high, step]")
	base := c.baseInt(u.node)
	base.Optional = u.optional
	if len(u.args) == 0 {
		return &prog.IntType{IntCommon: base}
	}
	if first := u.args[0]; len(u.args) == 1 && len(first.colon) == 0 {
		if set := c.nestedSet(first); set != nil {
			return flagsOf(base, c.intSet(set))
		}
		return &prog.ConstType{IntCommon: base, Value: base.Truncate(c.constant(first)), Symbol: first.symbol()}
	}
	t := &prog.IntType{IntCommon: base, Ranged: true}
	t.Min, t.Max = c.bounds(u.args[0])
	if t.Min > t.Max && int64(t.Min) > int64(t.Max) && c.missing == "" {
		panic(u.args[0].errorf("write low:high", "the range is empty"))
	}
	if len(u.args) == 2 {
		t.Step = c.constant(u.args[1])
	}
	return t
}

func (c *compiler) constType(u use) prog.Type {
	base := c.based(u, 1, "value")
	return &prog.ConstType{IntCommon: base, Value: base.Truncate(c.constant(u.args[0])), Symbol: u.args[0].symbol()}
}

func (c *compiler) flagsType(u use) prog.Type {
	base := c.based(u, 1, "set")
	return flagsOf(base, c.intSet(c.set(u.args[0])))
}

func flagsOf(base prog.IntCommon, symbols map[uint64]string) prog.Type {
	values := slices.Sorted(maps.Keys(symbols))
	if len(values) == 0 || slices.Equal(values, []uint64{0}) {
		return &prog.ConstType{IntCommon: base}
	}
	t := prog.NewFlags(base, values)
	t.Symbols = symbols
	return t
}

func (c *compiler) procType(u use) prog.Type {
	t := &prog.ProcType{IntCommon: c.based(u, 2, "start, count")}
	t.Start, t.PerProc = c.constant(u.args[0]), c.constant(u.args[1])
	if t.PerProc == 0 {
		panic(u.args[1].errorf("", "each proc needs at least one value"))
	}
	return t
}

var lenKinds = map[string]prog.LenType{
	"len":       {Kind: prog.LenElements, UnitBits: 8},
	"bitsize":   {Kind: prog.LenSize, UnitBits: 1},
	"bytesize":  {Kind: prog.LenSize, UnitBits: 8},
	"bytesize2": {Kind: prog.LenSize, UnitBits: 16},
	"bytesize4": {Kind: prog.LenSize, UnitBits: 32},
	"bytesize8": {Kind: prog.LenSize, UnitBits: 64},
	"offsetof":  {Kind: prog.LenOffset, UnitBits: 8},
}

func (c *compiler) lenType(u use) prog.Type {
	t := lenKinds[u.text]
	t.IntCommon = c.based(u, 1, "field")
	t.Path = c.path(u.args[0])
	return &t
}

func (c *compiler) csumType(u use) prog.Type {
	t := &prog.CsumType{Pseudo: len(u.args) > 1 && u.args[1].is("pseudo")}
	if t.Pseudo {
		t.IntCommon = c.based(u, 3, "target, pseudo, protocol")
		t.Protocol = c.constant(u.args[2])
	} else if t.IntCommon = c.based(u, 2, "target, inet"); !u.args[1].is("inet") {
		panic(u.args[1].errorf("the choices are inet and pseudo", "unknown checksum %q", u.args[1].text))
	}
	t.Target = u.args[0].text
	if t.Target != prog.PathParent && c.types[t.Target] == nil {
		panic(u.args[0].errorf("name parent or an enclosing struct", "unknown checksum target %q", t.Target))
	}
	if u.width != 0 || t.Size != 2 {
		panic(u.errorf("", "a checksum is a 16-bit field of a struct"))
	}
	return t
}

var textFormats = map[string]struct {
	format prog.Format
	size   uint64
}{"dec": {prog.FormatDecimal, 20}, "hex": {prog.FormatHex, 18}, "oct": {prog.FormatOctal, 23}}

func (c *compiler) fmtType(u use) prog.Type {
	u.wantArgs(2, 2, "fmt[dec, type], with dec, hex or oct")
	text, ok := textFormats[u.args[0].text]
	if !ok {
		panic(u.args[0].errorf("the choices are dec, hex and oct", "unknown format %q", u.args[0].text))
	}
	t, ok := c.typeOf(u.args[1], 8).(prog.Scalar)
	if !ok {
		panic(u.args[1].errorf("", "fmt takes an integer or a resource"))
	}
	common := t.Int()
	common.Format = text.format
	common.Size = text.size
	common.Align = 1
	common.BitLength = 0
	return t
}
