package syzlang

import (
	"encoding/binary"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

func (u use) buffer(kind prog.BufferKind) *prog.BufferType {
	t := &prog.BufferType{TypeCommon: u.common(0, 1), Kind: kind}
	t.Varlen = true
	return t
}

// arrayAsBuffer returns the buffer that an array of bytes or of one constant becomes, or nil.
func arrayAsBuffer(array *prog.ArrayType) *prog.BufferType {
	fixed := array.Ranged && array.MinLen == array.MaxLen
	t := &prog.BufferType{TypeCommon: array.TypeCommon}
	switch elem := array.Elem.(type) {
	case *prog.IntType:
		if elem.Ranged || elem.Size != 1 {
			return nil
		}
		t.Ranged = array.Ranged
		t.MinLen = array.MinLen
		t.MaxLen = array.MaxLen
		t.Varlen = !fixed
		if fixed {
			t.Size = array.MinLen
		}
	case *prog.ConstType:
		if !fixed || elem.Format > prog.FormatBigEndian || array.MinLen*elem.Size > maxLiteralSize {
			return nil
		}
		unit := binary.LittleEndian.AppendUint64(nil, elem.Value)[:elem.Size]
		if elem.Format == prog.FormatBigEndian {
			slices.Reverse(unit)
		}
		t.Kind = prog.BufferString
		t.NoZero = true
		t.Size = array.MinLen * elem.Size
		t.Align = elem.Align
		t.Values = []string{strings.Repeat(string(unit), int(array.MinLen))}
	default:
		return nil
	}
	return t
}

// maxLiteralSize bounds the strings that the compiler spells out in memory.
const maxLiteralSize = 64 << 10

func (c *compiler) voidType(u use) prog.Type {
	u.wantArgs(0, 0, "void")
	return voidType()
}

func voidType() *prog.BufferType {
	return &prog.BufferType{TypeCommon: prog.TypeCommon{Name: "void", Align: 1}, Ranged: true}
}

func (c *compiler) stringType(u use) prog.Type {
	u.wantArgs(0, 2, u.text+`, `+u.text+`["text"] or `+u.text+`[set, size]`)
	t := u.buffer(prog.BufferString)
	t.NoZero = u.text == "stringnoz"
	switch {
	case len(u.args) == 0:
	case u.args[0].kind == nodeString:
		t.Values = []string{u.args[0].text}
	case u.args[0].is("filename"):
		t.Kind = prog.BufferFilename
	default:
		t.Source, t.Values = u.args[0].text, c.stringSet(c.set(u.args[0]))
	}
	if len(u.args) == 2 {
		t.Size = c.constant(u.args[1])
		t.Varlen = false
		if t.Size > maxLiteralSize {
			panic(u.args[1].errorf("", "a string has at most %d bytes", maxLiteralSize))
		}
		c.spend(u.pos, len(t.Values)*int(t.Size)/64)
	}
	for i, value := range t.Values {
		if !t.NoZero {
			value += "\x00"
		}
		if !t.Varlen {
			if uint64(len(value)) > t.Size && c.missing == "" {
				panic(u.args[1].errorf("", "%q needs %d bytes", t.Values[i], len(value)))
			}
			value = (value + strings.Repeat("\x00", int(t.Size)))[:t.Size]
		}
		t.Values[i] = value
	}
	if len(t.Values) > 0 && !slices.ContainsFunc(t.Values, func(v string) bool { return len(v) != len(t.Values[0]) }) {
		t.Size = uint64(len(t.Values[0]))
		t.Varlen = false
	}
	return t
}

func (c *compiler) globType(u use) prog.Type {
	u.wantArgs(1, 1, `glob["/pattern/*"]`)
	if u.args[0].kind != nodeString {
		panic(u.args[0].errorf("put it in double quotes", "a glob's pattern is a string"))
	}
	t := u.buffer(prog.BufferGlob)
	t.Source = u.args[0].text
	return t
}

var instructionSets = []string{"target", "x86_real", "x86_16", "x86_32", "x86_64", "arm64", "ppc64", "riscv64"}

func (c *compiler) textType(u use) prog.Type {
	u.wantArgs(1, 1, "text[target]")
	t := u.buffer(prog.BufferText)
	t.Source = u.args[0].text
	if !slices.Contains(instructionSets, t.Source) {
		panic(u.args[0].errorf(diag.DidYouMean(t.Source, slices.Values(instructionSets)),
			"unknown instruction set %q", t.Source))
	}
	return t
}

func (c *compiler) imageType(u use) prog.Type {
	u.wantArgs(0, 0, "compressed_image")
	return u.buffer(prog.BufferCompressed)
}
