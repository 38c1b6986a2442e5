package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/prog"
)

// Netlink calls reach thousands of types, of which the outer ones matter most.
const maxDescriptionBytes, maxChoices = 2000, 12

// describer writes types much as syzlang does, and notes the structs and unions that they name.
type describer struct {
	named []prog.Type
}

func signature(call *prog.Syscall) string { return new(describer).signature(call) }

// describe returns a call's signature, and then the types in it, outer ones first.
func describe(call *prog.Syscall) string {
	d := new(describer)
	text := d.signature(call) + "\n"
	for i := 0; i < len(d.named) && len(text) < maxDescriptionBytes; i++ {
		switch t := d.named[i].(type) {
		case *prog.StructType:
			text += fmt.Sprintf("%s {%s}\n", nameOf(t), d.fields(t.Fields))
		case *prog.UnionType:
			text += fmt.Sprintf("%s union [%s]\n", nameOf(t), d.fields(t.Fields[:min(len(t.Fields), maxChoices)]))
		}
	}
	return text
}

func nameOf(t prog.Type) string { return fmt.Sprintf("%.60s", t.Common().Name) }

func (d *describer) signature(call *prog.Syscall) string {
	text := fmt.Sprintf("%s(%s)", call.Name, d.fields(call.Args))
	if call.Ret != nil {
		text += " " + call.Ret.Resource.Name
	}
	return text
}

func (d *describer) fields(fields []prog.Field) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, f.Name+" "+d.typ(f.Type))
	}
	return strings.Join(parts, ", ")
}

func (d *describer) typ(typ prog.Type) string {
	switch t := typ.(type) {
	case *prog.ConstType:
		return fmt.Sprintf("const[%s]", cmp.Or(t.Symbol, fmt.Sprintf("%#x", t.Value)))
	case *prog.FlagsType:
		return fmt.Sprintf("flags[%s]", strings.Join(flagNames(t), ", "))
	case *prog.IntType:
		if t.Ranged {
			return fmt.Sprintf("%s[%d:%d]", t.Name, int64(t.Min), int64(t.Max))
		}
	case *prog.LenType:
		return fmt.Sprintf("len[%s]", strings.Join(t.Path, ":"))
	case *prog.ResourceType:
		return t.Resource.Name
	case *prog.PtrType:
		return fmt.Sprintf("ptr[%s, %s]", []string{"in", "out", "inout"}[t.ElemDir], d.typ(t.Elem))
	case *prog.ArrayType:
		return fmt.Sprintf("array[%s]", d.typ(t.Elem))
	case *prog.BufferType:
		return describeBuffer(t)
	case *prog.StructType, *prog.UnionType:
		if !slices.Contains(d.named, typ) {
			d.named = append(d.named, typ)
		}
	}
	return nameOf(typ)
}

func flagNames(t *prog.FlagsType) (names []string) {
	for _, value := range t.Values[:min(len(t.Values), maxChoices)] {
		names = append(names, cmp.Or(t.Symbols[value], fmt.Sprintf("%#x", value)))
	}
	return names
}

func describeBuffer(t *prog.BufferType) string {
	switch {
	case t.Kind == prog.BufferFilename:
		return "filename"
	case t.Kind != prog.BufferString:
		return "bytes"
	}
	var choices []string
	for _, value := range t.Values[:min(len(t.Values), maxChoices/2)] {
		choices = append(choices, prog.Quote(strings.TrimRight(value, "\x00")+"\x00"))
	}
	return fmt.Sprintf("string[%s]", strings.Join(choices, ", "))
}
