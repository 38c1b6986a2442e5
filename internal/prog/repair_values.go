package prog

import (
	"cmp"
	"encoding/binary"
	"path"
	"slices"
	"strings"

	"longtail/internal/diag"
)

// adapt returns a value in the form that its type wants, with as much of its meaning as can be kept.
func (r *textReader) adapt(typ Type, dir Dir, written *value) *value {
	v, want := *written, formOf(typ)
	if v.wraps > maxWraps {
		return &value{form: formNil}
	}
	if v.form == formAuto && !computable(typ) {
		r.fix("used a default where AUTO has no meaning")
		v.form = formNil
	}
	if v.form == formNil || v.form == formAuto {
		return &v
	}
	if want != formPointer && v.form == formPointer && len(v.items) == 1 {
		r.fix("took what a pointer points at for %s", typ.Common().Name)
		return r.adapt(typ, dir, v.items[0])
	}
	if want != formUnion && v.form == formUnion && len(v.items) == 1 || want == formNumber && len(v.items) > 0 {
		r.fix("unwrapped a value for %s", typ.Common().Name)
		return r.adapt(typ, dir, v.items[0])
	}
	switch t := typ.(type) {
	case *PtrType, *VmaType:
		r.adaptPointer(t, &v)
	case *ResourceType:
		r.adaptResource(t, dir, &v)
	case *ConstType:
		if v.form != formNumber || v.number != t.Value {
			r.fix("gave a constant its described value, %#x", t.Value)
			v = value{number: t.Value}
		}
	case *BufferType:
		r.adaptBuffer(t, dir, &v)
	case *UnionType:
		r.adaptUnion(t, &v)
	case *StructType, *ArrayType:
		if v.form != want && v.form != formPointer {
			r.fix("made %s of %s", formNames[want], formNames[v.form])
			if v.form != formStruct && v.form != formArray || want == formArray && holdsStructs(typ) {
				v = value{items: wrapped(v)}
			}
			v.form = want
		}
	}
	return &v
}

// A recursive type would take layer after layer, and never the value.
const maxWraps = 4

func wrapped(v value) []*value {
	v.wraps++
	return []*value{&v}
}

func holdsStructs(array Type) bool { return formOf(array.(*ArrayType).Elem) != formNumber }

func (r *textReader) adaptPointer(typ Type, v *value) {
	_, isVma := typ.(*VmaType)
	switch {
	case v.form == formNumber && (-v.number < uint64(len(specialPointers)) || v.number == 0):
		return
	case v.form == formNumber || isVma && v.form != formPointer:
		r.fix("made a pointer of %s", formNames[v.form])
		*v = value{form: formPointer, number: v.number}
	case v.form != formPointer:
		r.fix("added a pointer to %s", formNames[v.form])
		*v = value{form: formPointer, auto: true, items: wrapped(*v)}
	}
	if !v.auto && v.number-textBase >= DataSize {
		r.fix("moved an address into the data area")
		v.number = textBase + v.number%DataSize
		v.auto = !isVma
	}
}

func (r *textReader) adaptResource(t *ResourceType, dir Dir, v *value) {
	switch {
	case dir == DirOut && v.form == formVariable:
		r.fix("made %s name the resource that the kernel stores", v.name)
		*v = value{defines: v.name}
	case v.form == formVariable && r.variables[v.name] == nil:
		if source := r.latest(t.Resource); source != nil {
			r.fix("took %s, which is no resource, for the latest %s", v.name, t.Resource.Name)
			v.name = "latest " + t.Resource.Name
			r.variables[v.name] = source
		}
	}
}

// latest returns the newest result of a kind or, failing that, of its nearest ancestor.
func (r *textReader) latest(want *Resource) *Arg {
	for _, kind := range slices.Backward(want.Lineage) {
		for _, source := range slices.Backward(r.repair.made) {
			if source.Type.(*ResourceType).Resource.Is(kind) {
				return source
			}
		}
	}
	return nil
}

// A size past this is a slip, and would leave no room for the program's other buffers.
const maxRepairedBuffer = 1 << 20

func (r *textReader) adaptBuffer(t *BufferType, dir Dir, v *value) {
	if v.form != formBytes {
		r.fix("made a string of %s", formNames[v.form])
		if t.isText() {
			*v = value{form: formNil}
			return
		}
		*v = value{form: formBytes, data: string(flatten(nil, v))}
	}
	if v.size > maxRepairedBuffer {
		r.fix("cut a buffer to %d bytes", maxRepairedBuffer)
		v.size = maxRepairedBuffer
	}
	text := stringOf(v)
	switch {
	case dir == DirOut || !t.isText():
	case t.Kind == BufferFilename && escapes(text):
		// Equal paths stay equal, so that the calls still meet at one file.
		name := "./" + strings.ReplaceAll(strings.TrimLeft(path.Clean(text), "/."), "/", "_")
		r.fix("moved the file %q into the program's directory", text)
		v.data = t.terminate(name)
		v.sized = false
	case t.Kind == BufferString && len(t.Values) > 0:
		nearest := cmp.Or(diag.Nearest(resize(text, max(t.Size, uint64(len(text))+1)), slices.Values(t.Values)),
			t.Values[0])
		if strings.TrimRight(nearest, "\x00") != text {
			r.fix("took the string %q for %q", text, strings.TrimRight(nearest, "\x00"))
		}
		v.data = nearest
		v.sized = false
	case text == v.data && !v.sized && !t.NoZero && t.Varlen:
		r.fix("ended a string with a NUL")
		v.data += "\x00"
	}
}

// flatten lays numbers out as bytes: those of a list one each if they fit, and others as words.
func flatten(to []byte, v *value) []byte {
	for _, item := range v.items {
		if v.form == formArray && item.form == formNumber && item.number <= 0xff {
			to = append(to, byte(item.number))
		} else {
			to = flatten(to, item)
		}
	}
	if v.form == formNumber {
		return binary.LittleEndian.AppendUint32(to, uint32(v.number))
	}
	return append(to, v.data...)
}

func (r *textReader) adaptUnion(t *UnionType, v *value) {
	names := fieldNames(t.Fields)
	if v.form == formUnion && slices.Contains(names, v.name) {
		return
	}
	if v.form != formUnion {
		*v = value{form: formUnion, items: wrapped(*v)}
	}
	name := diag.Nearest(v.name, slices.Values(names))
	if name == "" {
		name = slices.MaxFunc(t.Fields, func(a, b Field) int {
			return r.fitOfOption(a.Type, v) - r.fitOfOption(b.Type, v)
		}).Name
	}
	r.fix("chose the option %s of %s", name, templateName(t))
	v.name = name
}

func (r *textReader) fitOfOption(typ Type, union *value) int {
	if len(union.items) == 0 {
		return 0
	}
	if t, ok := typ.(*StructType); ok && union.items[0].form == formStruct {
		// Options of this kind mostly open with a tag, such as an address family.
		if items := union.items[0].items; len(items) > 0 && len(t.Fields) > 0 {
			return 4 + r.fit(t.Fields[0].Type, items[0])
		}
		return 4
	}
	return r.fit(typ, union.items[0])
}

// complete makes a default value one that can work: it gets a length, a name or a resource.
func (r *textReader) complete(a *Arg) {
	switch t := a.Type.(type) {
	case *LenType:
		r.autos[a] = true
	case *PtrType:
		a.unplaced = !a.IsSpecial()
	case *ResourceType:
		if source := r.latest(t.Resource); a.Dir != DirOut && !t.Optional && source != nil &&
			source.Type.(*ResourceType).Resource.Is(t.Resource.Name) {
			a.Source = source
			a.Val = 0
		}
	case *BufferType:
		switch {
		case a.Dir == DirOut:
		case len(t.Values) > 0:
			a.Data = t.Values[0]
		case t.Kind == BufferFilename && t.Varlen:
			a.Data = t.terminate("./file0")
		}
	}
}
