package prog

import (
	"fmt"
	"hash/fnv"
)

// Digests returns, for each call by its name, a value that changes with what a program's text means
// for it: its number, and the names, layout and constants of all its types.
func Digests(calls []*Syscall) map[string]uint64 {
	outlines, digests := map[Type]outline{}, map[string]uint64{}
	for _, call := range calls {
		hash, seen := fnv.New64a(), map[Type]bool{}
		var visit func(outline)
		visit = func(o outline) {
			hash.Write(o.text)
			for _, t := range o.parts {
				if seen[t] {
					continue
				}
				seen[t] = true
				if outlines[t].text == nil {
					outlines[t] = outlineOf(t)
				}
				visit(outlines[t])
			}
		}
		visit(outlineFields(fmt.Append(nil, call.NR), call.Args))
		digests[call.Name] = hash.Sum64()
	}
	return digests
}

// outline describes one type, without those that it is made of.
type outline struct {
	text  []byte
	parts []Type
}

func outlineOf(t Type) outline {
	text := fmt.Appendf(nil, "%T%v", t, *t.Common())
	switch t := t.(type) {
	case *ConstType:
		return outline{text: fmt.Append(text, t.IntCommon, t.Value)}
	case Scalar:
		return outline{text: fmt.Append(text, *t.Int())}
	case *PtrType:
		return outline{fmt.Append(text, t.ElemDir), []Type{t.Elem}}
	case *ArrayType:
		return outline{text, []Type{t.Elem}}
	case *StructType:
		return outlineFields(text, t.Fields)
	case *UnionType:
		return outlineFields(text, t.Fields)
	}
	return outline{text: text}
}

func outlineFields(text []byte, fields []Field) outline {
	o := outline{text: text}
	for _, field := range fields {
		o.text = fmt.Appendln(o.text, field.Name, field.Type.Common().Name, field.Dir, field.Offset)
		o.parts = append(o.parts, field.Type)
	}
	return o
}
