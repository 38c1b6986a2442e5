package ioctls

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"

	"longtail/internal/syzlang/generate/emit"
)

type aggregateKey struct {
	*dwarf.StructType
	open bool
}

// aggregate is a struct or a union. Its shape is complete once it is declared.
type aggregate struct {
	aggregateKey
	shape
	cName    string
	hops     int
	declared bool
}

// member is a field and its place.
type member struct {
	shape
	name string
	typ  dwarf.Type
	// bit is the offset. Bits is 0 except in a bitfield.
	bit, bits int64
}

func (c *converter) aggregate(t dwarf.Type, hint string, open bool) *aggregate {
	s := bare(t).(*dwarf.StructType)
	key := aggregateKey{s, open && endsOpen(s)}
	if c.aggregates[key] == nil {
		if len(c.aggregates) >= maxAggregates {
			panic(tooComplex(fmt.Sprintf("the arguments hold more than %d types", maxAggregates)))
		}
		if named, ok := t.(*dwarf.TypedefType); ok {
			hint = named.Name
		}
		name := cmp.Or(s.StructName, hint)
		c.aggregates[key] = &aggregate{
			aggregateKey: key, cName: name, shape: shape{text: c.out.TypeName(name), align: 1},
		}
	}
	return c.aggregates[key]
}

// endsOpen reports whether a struct ends in a flexible array.
func endsOpen(s *dwarf.StructType) bool {
	for s.Kind != "union" && len(s.Field) > 0 {
		switch last := bare(s.Field[len(s.Field)-1].Type).(type) {
		case *dwarf.ArrayType:
			return last.Count <= 0
		case *dwarf.StructType:
			s = last
		default:
			return false
		}
	}
	return false
}

func (c *converter) declare(a *aggregate) {
	if a.declared {
		return
	}
	a.declared = true
	a.size = max(a.ByteSize, 0)
	scope := emit.Scope{}
	members := membersOf(a.StructType, scope)
	if a.Kind == "union" {
		members = c.likelyOptions(members)
	}
	c.describeMembers(a, members)
	if a.Kind == "union" {
		c.declareUnion(a, members)
	} else {
		c.declareStruct(a, members, scope)
	}
}

func membersOf(s *dwarf.StructType, scope emit.Scope) (members []*member) {
	for _, f := range s.Field {
		m := &member{
			name: scope.Unique(cmp.Or(f.Name, "unnamed")), typ: f.Type, bit: f.ByteOffset*8 + f.DataBitOffset,
			bits: f.BitSize,
		}
		if s.Kind == "union" {
			m.bits = 0
		}
		members = append(members, m)
	}
	// debug/dwarf takes a bitfield to be at offset 0, and so empties an array that is there too.
	if len(members) > 1 && members[0].bit == 0 && members[1].bits != 0 {
		if array, ok := members[0].typ.(*dwarf.ArrayType); ok && array.Count == 0 && array.Type.Size() > 0 {
			members[0].typ = &dwarf.ArrayType{Type: array.Type, Count: members[1].bit / 8 / array.Type.Size()}
		}
	}
	return members
}

// likelyOptions narrows a union that serves many drivers, as that of struct ifreq does, to what this one uses.
func (c *converter) likelyOptions(options []*member) []*member {
	const mostUsed = 0.2
	used := slices.DeleteFunc(slices.Clone(options), func(m *member) bool { return !c.facts.used[m.name] })
	if len(used) == 0 || float64(len(used)) > mostUsed*float64(len(options)) {
		return options
	}
	return used
}

func (c *converter) declareUnion(a *aggregate, members []*member) {
	var largest int64
	var attrs []string
	for _, m := range members {
		largest = max(largest, m.size)
		a.align = max(a.align, m.align)
	}
	if largest != a.size {
		attrs = append(attrs, fmt.Sprintf("size[%d]", a.size))
	}
	c.out.Union(a.text, fieldsOf(members), attrs...)
}

func fieldsOf(members []*member) (fields []emit.Field) {
	for _, m := range members {
		fields = append(fields, emit.Field{Name: m.name, Type: m.text})
	}
	return fields
}

func roundUp(value, unit int64) int64 { return (value + unit - 1) / unit * unit }

// declareStruct leaves the layout to syzlang where that gives the compiler's. Otherwise it packs
// the struct and spells out each gap.
func (c *converter) declareStruct(a *aggregate, members []*member, scope emit.Scope) {
	natural, end, align := true, int64(0), int64(1)
	for _, m := range members {
		end = roundUp(end, m.align)
		align = max(align, m.align)
		natural = natural && m.bits == 0 && m.bit == end*8
		end += m.size
		a.varlen = m.varlen
	}
	if natural && (a.varlen || roundUp(end, align) == a.size) {
		a.align = align
		c.out.Struct(a.text, fieldsOf(members))
		return
	}
	var fields []emit.Field
	var bit int64
	padTo := func(next int64) {
		pad := func(text string, bits int64) {
			if bits > 0 {
				fields = append(fields, emit.Field{Name: scope.Unique("padding"), Type: text})
				bit += bits
			}
		}
		toByte := min(roundUp(bit, 8), next) - bit
		pad(fmt.Sprintf("const[0, int8:%d]", toByte), toByte)
		pad(emit.Zeros((next-bit)/8), (next-bit)/8*8)
		pad(fmt.Sprintf("const[0, int8:%d]", next-bit), next-bit)
	}
	for _, m := range members {
		padTo(m.bit)
		fields, bit = append(fields, emit.Field{Name: m.name, Type: m.text}), m.bit+cmp.Or(storedBits(m), m.size*8)
	}
	if !a.varlen {
		padTo(a.size * 8)
	}
	c.out.Struct(a.text, fields, "packed")
}

// storedBits is a bitfield's width, less the high bits that lie beyond one 64-bit word.
func storedBits(m *member) int64 { return min(m.bits, 64-m.bit%8) }

// bitfield picks the least unit that holds the field where it is, since syzlang would move it
// from one that does not.
func (c *converter) bitfield(m *member, hint string) shape {
	size := int64(1)
	for size*8 < m.bit%8+storedBits(m) {
		size *= 2
	}
	return shape{text: c.scalar(m.typ, hint, fmt.Sprintf("%s:%d", intName(size), storedBits(m))), align: 1}
}
