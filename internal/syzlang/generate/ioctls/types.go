package ioctls

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// converter turns debug types into syzlang. Its methods panic with a tooComplex.
type converter struct {
	out   *emit.File
	facts *fieldFacts
	// descriptor returns the type of a field that holds any descriptor.
	descriptor func() string

	aggregates map[aggregateKey]*aggregate
	// pending holds what pointers refer to. It is declared later, so that types may be recursive.
	pending []*aggregate
	enums   map[*dwarf.EnumType]string
	// depth counts the types around the current one, and hops the pointers that led to them.
	depth, hops int
}

type tooComplex string

const (
	maxTypeDepth  = 50
	maxAggregates = 5000
	// Further pointers mostly lead into the kernel's own types.
	maxHops = 3
	// The fuzzer's memory holds no more.
	maxSize = 16 << 20

	pointerSize = 8
	anyBytes    = "array[int8]"
)

// shape is a type's text, with the size and alignment that syzlang will give it.
type shape struct {
	text        string
	size, align int64
	varlen      bool
}

func bytesOf(size int64) shape {
	if size <= 0 {
		return shape{text: "void", align: 1}
	}
	return shape{text: fmt.Sprintf("array[int8, %d]", size), size: size, align: 1}
}

func intName(size int64) string { return fmt.Sprint("int", size*8) }

// integer returns the syzlang type of a C integer, or "".
func integer(t dwarf.Type) string {
	size := t.Size()
	switch bare(t).(type) {
	case *dwarf.IntType, *dwarf.UintType, *dwarf.CharType, *dwarf.UcharType, *dwarf.BoolType, *dwarf.EnumType:
	default:
		return ""
	}
	if size > 8 {
		return ""
	}
	for named, ok := t.(*dwarf.TypedefType); ok; named, ok = named.Type.(*dwarf.TypedefType) {
		if strings.HasPrefix(named.Name, "__be") && size > 1 {
			return intName(size) + "be"
		}
	}
	return intName(size)
}

// convert names a type that has no name of its own after hint. If open, nothing follows the type
// in memory, so a flexible array at its end may have elements.
func (c *converter) convert(t dwarf.Type, hint string, open bool) shape {
	c.depth++
	if c.depth > maxTypeDepth {
		panic(tooComplex(fmt.Sprintf("%s nests more than %d deep", hint, maxTypeDepth)))
	}
	defer func() { c.depth-- }()
	size := t.Size()
	if size > maxSize {
		panic(tooComplex(fmt.Sprintf("%s is larger than %d MiB", hint, maxSize>>20)))
	}
	if base := integer(t); base != "" {
		return shape{text: c.scalar(t, hint, base), size: size, align: size}
	}
	switch inner := bare(t).(type) {
	case *dwarf.PtrType:
		return shape{text: c.pointer(inner, hint, false), size: pointerSize, align: pointerSize}
	case *dwarf.ArrayType:
		return c.array(inner.Type, inner.Count, hint, open)
	case *dwarf.StructType:
		a := c.aggregate(t, hint, open)
		c.declare(a)
		return a.shape
	}
	return bytesOf(size)
}

func (c *converter) scalar(t dwarf.Type, hint, base string) string {
	switch t := bare(t).(type) {
	case *dwarf.BoolType:
		return base + "[0:1]"
	case *dwarf.EnumType:
		if c.enums[t] == "" && len(t.Val) > 0 {
			var members []emit.Constant
			for _, v := range t.Val {
				members = append(members, emit.Constant{Name: v.Name, Value: uint64(v.Val) & (1<<(t.Size()*8) - 1)})
			}
			c.enums[t] = c.out.Set(fmt.Sprint("enum ", len(c.enums)), cmp.Or(t.EnumName, hint), members)
		}
		if set := c.enums[t]; set != "" {
			return fmt.Sprintf("flags[%s, %s]", set, base)
		}
	}
	return base
}

func (c *converter) array(element dwarf.Type, count int64, hint string, open bool) shape {
	if count <= 0 && !open {
		return bytesOf(0)
	}
	inner := c.convert(element, hint, false)
	if count <= 0 {
		return shape{text: "array[" + inner.text + "]", align: inner.align, varlen: true}
	}
	return shape{text: fmt.Sprintf("array[%s, %d]", inner.text, count), size: inner.size * count, align: inner.align}
}

// pointer describes a pointer inside an argument. If many, another field counts its elements.
func (c *converter) pointer(t *dwarf.PtrType, hint string, many bool) string {
	direction := "inout"
	if qualified, ok := t.Type.(*dwarf.QualType); ok && qualified.Qual == "const" {
		direction = "in"
	}
	target, optional := anyBytes, ""
	switch inner := bare(t.Type).(type) {
	case *dwarf.FuncType:
		return "intptr"
	case *dwarf.StructType:
		if inner.Incomplete || c.hops >= maxHops || inner.ByteSize > maxSize {
			break
		}
		a := c.aggregate(t.Type, hint, !many)
		c.pending = append(c.pending, a)
		if many {
			target = "array[" + a.text + "]"
		} else {
			target = a.text
			optional = ", opt"
		}
		if a.hops == 0 {
			a.hops = c.hops + 1
		}
	case *dwarf.VoidType:
	default:
		if inner.Size() == 1 && !many && direction == "in" {
			target = "string"
		} else if inner.Size() > 1 {
			target = "array[" + c.convert(t.Type, hint, false).text + "]"
		}
	}
	return fmt.Sprintf("ptr[%s, %s%s]", direction, target, optional)
}

// argument describes what a command's argument points to, with all that it refers to.
func (c *converter) argument(t dwarf.Type, hint string) string {
	c.hops = 0
	text := c.convert(t, hint, true).text
	for len(c.pending) > 0 {
		a := c.pending[0]
		c.pending = c.pending[1:]
		c.hops = a.hops
		c.declare(a)
	}
	return text
}
