package bundle

import (
	"cmp"
	"math/bits"

	"longtail/internal/prog"
)

// Every element is a value in memory, so a few bytes of JSON must not ask for millions.
const maxLeastElements = 1 << 16

func (r *reader) array(a *array) prog.Type {
	checkRange(a.Min, a.Max)
	t := &prog.ArrayType{Elem: r.read(a.Inner)}
	t.Ranged = a.Min != 0 || a.Max != anyArrayLen
	if t.Ranged {
		t.MinLen = a.Min
		t.MaxLen = a.Max
	}
	elem := t.Elem.Common()
	t.TypeCommon = prog.TypeCommon{Name: "array", Align: elem.Align, Varlen: elem.Varlen || a.Min != a.Max}
	checkRange(a.Min*elem.Size, maxTypeSize)
	if leastElements(t) > maxLeastElements {
		refuse("an array has more than %d elements", maxLeastElements)
	}
	if !t.Varlen {
		t.Size = a.Min * elem.Size
	}
	return t
}

func leastElements(t prog.Type) (count uint64) {
	var fields []prog.Field
	switch t := t.(type) {
	case *prog.ArrayType:
		return t.MinLen * max(leastElements(t.Elem), 1)
	case *prog.PtrType:
		return leastElements(t.Elem)
	case *prog.StructType:
		fields = t.Fields
	case *prog.UnionType:
		fields = t.Fields
	}
	for _, f := range fields {
		count += leastElements(f.Type)
	}
	return count
}

func (a *aggregate) common() prog.TypeCommon {
	if len(a.Names) != len(a.Fields) || a.Size > maxTypeSize || orZero(a.Align) > maxTypeSize {
		refuse("a struct or union is too large, or has not a name for each field")
	}
	return prog.TypeCommon{Name: cmp.Or(orZero(a.Name), "struct"), Align: max(orZero(a.Align), 1), Varlen: a.Varlen}
}

func (a *aggregate) field(i int, t prog.Type) prog.Field {
	f := prog.Field{Name: a.Names[i], Type: t}
	f.HasDir = i < len(a.Dirs) && a.Dirs[i] != nil
	if f.HasDir {
		f.Dir = prog.Dir(indexOf(dirNames, *a.Dirs[i]))
	}
	return f
}

func (r *reader) union(a *aggregate) prog.Type {
	t, seen := &prog.UnionType{TypeCommon: a.common()}, map[string]bool{}
	for i, each := range a.Fields {
		option := r.read(each)
		t.Varlen = t.Varlen || option.Common().Varlen
		if seen[a.Names[i]] || !validName.MatchString(a.Names[i]) {
			refuse("the name of option %.50q is malformed, or taken", a.Names[i])
		}
		seen[a.Names[i]], t.Size = true, max(t.Size, a.Size, option.Common().Size)
		t.Fields = append(t.Fields, a.field(i, option))
	}
	if len(t.Fields) == 0 {
		refuse("a union has no options")
	}
	if t.Varlen {
		t.Size = 0
	}
	return t
}

// bitfield returns a field's bits, or 0 if it is no bitfield, and the size that the bundle gives it.
func (t typ) bitfield() (length, size uint64) {
	switch {
	case t.Const != nil:
		return orZero(t.Const.Bits), t.Const.Size
	case t.Len != nil:
		return orZero(t.Len.Bits), t.Len.Size
	}
	return 0, 0
}

// runSize returns the bytes that the run of bitfields at the start of fields takes.
func runSize(fields []typ) uint64 {
	for _, f := range fields {
		// A constant bitfield that is not the last of its run is exported as Void.
		if length, size := f.bitfield(); f.word != "Void" && (length == 0 || size != 0) {
			return max(size, 1)
		}
	}
	return 1
}

// structure lays fields end to end. Padding is fields with no name, which programs do not spell.
func (r *reader) structure(a *aggregate) prog.Type {
	t := &prog.StructType{TypeCommon: a.common(), AlignAttr: orZero(a.Align)}
	var offset, bit uint64
	for i, each := range a.Fields {
		if i > 0 && i == orZero(a.Overlay) {
			offset = 0
			t.Overlay = len(t.Fields)
		}
		var field prog.Type
		length, size := each.bitfield()
		switch {
		case length != 0:
			scalar := readScalar(each, 1<<bits.Len64(min(runSize(a.Fields[i:]), 8)-1))
			scalar.Int().BitOffset, scalar.Int().BitLength, field = bit, length, scalar
			bit += length
			if length > 64 || bit > scalar.Int().Size*8 {
				refuse("bitfield %.50q does not fit its unit", a.Names[i])
			}
		case a.Names[i] == "" && each.Struct != nil:
			// Padding of over 8 bytes is a struct of pieces, whose last may have any size.
			size = each.Struct.Size
		case a.Names[i] != "" || each.Const == nil:
			field = r.read(each)
			if !a.Packed {
				align := field.Common().Align
				offset = (offset + align - 1) / align * align
				t.Align = max(t.Align, align)
			}
			size = field.Common().Size
			if field.Common().Varlen {
				size = 0
				t.Varlen = true
			}
		}
		if a.Names[i] != "" {
			t.Fields = append(t.Fields, a.field(i, field))
			t.Fields[len(t.Fields)-1].Offset = offset
		}
		checkRange(size, maxTypeSize)
		if size != 0 {
			offset += size
			bit = 0
		}
		t.Size = max(t.Size, offset)
	}
	for i := 0; t.Overlay != 0 && i < len(t.Fields); i++ {
		t.Fields[i].HasDir = true
		t.Fields[i].Dir = prog.DirIn
		if i >= t.Overlay {
			t.Fields[i].Dir = prog.DirOut
		}
	}
	checkRange(t.Size, maxTypeSize)
	if !t.Varlen {
		t.Size = max(t.Size, a.Size)
	}
	return t
}
