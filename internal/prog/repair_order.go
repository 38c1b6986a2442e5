package prog

import (
	"slices"
	"strings"
)

// fit says how well a written value suits a type. Below 0, it is surely meant for something else.
func (r *textReader) fit(typ Type, v *value) int {
	want := formOf(typ)
	switch {
	case v.form == formNil || v.form == formAuto:
		return 1
	case lists(typ, stringOf(v)) && stringOf(v) != "":
		return 12
	case v.form == formVariable:
		return r.fitOfVariable(typ, v)
	case want == formPointer && v.form == formNumber:
		if v.number == 0 {
			return 1
		} else if v.number-textBase < DataSize {
			return 3
		}
		return -1
	case want == formNumber && v.form == formNumber:
		return fitOfNumber(typ, v.number)
	case want == v.form:
		return 4
	case want == formNumber:
		return -2
	case v.form == formNumber:
		return 0
	}
	return 3
}

func (r *textReader) fitOfVariable(typ Type, v *value) int {
	resource, wantsResource := typ.(*ResourceType)
	switch source := r.variables[v.name]; {
	case !wantsResource && source != nil:
		return -1
	case !wantsResource:
		return 1
	case source != nil && source.Type.(*ResourceType).Resource.Is(resource.Resource.Name):
		return 5
	}
	return 3
}

func fitOfNumber(typ Type, number uint64) int {
	switch t := typ.(type) {
	case *ConstType:
		if t.Truncate(number) != t.Value {
			return 1
		} else if number != 0 {
			return 4
		}
	case *FlagsType:
		if number != 0 && slices.Contains(t.Values, number) {
			return 3
		}
	case *ResourceType:
		if !slices.Contains(t.Resource.Values, number) {
			return 1
		}
	}
	return 2
}

// No call or struct has nearly so many fields, and aligning is quadratic.
const maxAligned = 128

// align keeps the items' order, and finds the fields that they fit best. Ties go to early fields.
func (r *textReader) align(fields []Field, items []*value) (placed []*value, score int) {
	items = items[:min(len(items), maxAligned)]
	best := make([][]int, len(fields)+1)
	for f := len(fields); f >= 0; f-- {
		best[f] = make([]int, len(items)+1)
		for i := len(items) - 1; i >= 0 && f < len(fields); i-- {
			best[f][i] = max(best[f+1][i+1]+r.fit(fields[f].Type, items[i]), best[f+1][i], best[f][i+1])
		}
	}
	placed = make([]*value, len(fields))
	for f, i := 0, 0; f < len(fields) && i < len(items); {
		switch best[f][i] {
		case best[f+1][i+1] + r.fit(fields[f].Type, items[i]):
			placed[f] = items[i]
			f++
			i++
		case best[f+1][i]:
			f++
		default:
			i++
		}
	}
	return placed, best[0][0]
}

// arrange returns the value of each field, or nil. A struct often just stops early, but a call
// with too few arguments can lack any of them.
func (r *textReader) arrange(fields []Field, items []*value, isCall bool) []*value {
	if placed := byLabel(fields, items); placed != nil {
		return placed
	}
	inPlace := len(items) == len(fields) || !isCall && len(items) < len(fields)
	for i := 0; inPlace && i < len(items); i++ {
		inPlace = r.fit(fields[i].Type, items[i]) >= 0
	}
	if inPlace {
		return items
	}
	if len(items) == len(fields) {
		r.fix("moved values to the places that they fit")
	}
	placed, _ := r.align(fields, items)
	return placed
}

// byLabel returns nil unless most of the items name their fields, with or without a prefix.
func byLabel(fields []Field, items []*value) []*value {
	placed, count := make([]*value, len(fields)), 0
	for _, v := range items {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == v.label })
		if i < 0 && v.label != "" {
			i = slices.IndexFunc(fields, func(f Field) bool {
				return strings.HasSuffix(v.label, "_"+f.Name) || strings.HasSuffix(f.Name, "_"+v.label)
			})
		}
		if i >= 0 && placed[i] == nil {
			placed[i] = v
			count++
		}
	}
	if 2*count <= len(items) {
		return nil
	}
	return placed
}
