package prog

import (
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/fsimage"
)

// fill gives a the value that v spells. It returns false if v has the wrong form for a's type.
func (r *textReader) fill(a *Arg, v *value) bool {
	want := formOf(a.Type)
	if _, isResource := a.Type.(*ResourceType); isResource && v.form == formVariable {
		r.link(a, v)
		return true
	}
	if want == formPointer && v.form == formNumber {
		a.Val = -v.number % uint64(len(specialPointers))
		return true
	}
	if v.form != want {
		return false
	}
	switch t := a.Type.(type) {
	case *PtrType:
		r.ptr(a, t, v)
	case *VmaType:
		r.vma(a, v)
	case *BufferType:
		r.buffer(a, t, v)
	case *StructType:
		a.Inner = r.fields(t.Fields, a.Dir, v, t.Name+" has", "fields")
	case *ArrayType:
		r.array(a, t, v)
	case *UnionType:
		r.union(a, t, v)
	default:
		r.scalar(a, v)
	}
	return true
}

func (r *textReader) scalar(a *Arg, v *value) {
	a.Val = v.number
	switch t := a.Type.(type) {
	case *ProcType:
		if a.Val >= t.PerProc && a.Val != everyProc {
			r.mismatch(v.col, "write the offset from the start of the range",
				"each proc has only %d values here", t.PerProc)
			a.Val = everyProc
		}
	case *CsumType:
		a.Val = 0
	}
	if _, isLen := a.Type.(*LenType); a.Dir == DirOut && !isLen {
		a.Val = r.target.defaultArg(a.Type, a.Dir).Val
	}
}

func (r *textReader) link(a *Arg, v *value) {
	a.Source = r.variables[v.name]
	if a.Source == nil {
		r.mismatch(v.col, "an earlier line must define it", "unknown variable %s", v.name)
	}
	if a.Source == nil || a.Dir == DirOut {
		a.Source = nil
		a.Val = a.Type.(*ResourceType).Resource.Values[0]
		return
	}
	a.Aux = v.div
	a.Val = v.number
}

// offset turns an address in the text into an offset with room for size bytes.
func (r *textReader) offset(v *value, size uint64) uint64 {
	offset := v.number - textBase
	if v.auto {
		offset = 0
	}
	if offset >= DataSize || size > DataSize-offset {
		panic(r.errorAt(v.col, "write &AUTO to have an address chosen", "this lies outside the data area, %#x to %#x",
			textBase, textBase+DataSize))
	}
	return offset
}

func (r *textReader) ptr(a *Arg, t *PtrType, v *value) {
	elem, dir := t.Elem, t.ElemDir
	if v.squashed {
		elem = squashedArray
		dir = DirInOut
	}
	if len(v.items) == 0 {
		a.Inner = []*Arg{r.fallback(elem, dir, v.col)}
	} else {
		a.Inner = []*Arg{r.arg(elem, dir, v.items[0])}
	}
	// A mended pointee may outgrow its place. One that is not written may be an earlier call's output.
	size := a.Inner[0].Size()
	v.auto = v.auto || r.repair != nil && (len(v.items) > 0 || v.number-textBase+size > DataSize)
	a.Val = r.offset(v, size)
	a.unplaced = v.auto
}

func (r *textReader) vma(a *Arg, v *value) {
	page := r.target.PageSize
	a.Aux = roundUp(min(max(v.size, 1), DataSize), page)
	// Pages that would pass the end of the data area are moved down, as syzkaller does.
	a.Val = min(r.offset(v, 1)/page*page, DataSize-a.Aux)
}

func (r *textReader) buffer(a *Arg, t *BufferType, v *value) {
	size := uint64(len(v.data))
	switch {
	case !t.Varlen:
		if size > t.Size {
			r.mismatch(v.col, "", "the string has %d bytes, and only %d fit", size, t.Size)
		}
		size = t.Size
	case v.sized:
		size = v.size
	}
	r.reserve(v.col, size)
	if a.Dir == DirOut {
		a.Val = size
		return
	}
	a.Data = resize(v.data, size)
	switch {
	case r.mode == Trusted:
	case t.Kind == BufferFilename && escapes(a.Data):
		panic(r.errorAt(v.col, `use a name such as './file0\x00'`,
			"the file name leads out of the program's directory"))
	case t.Kind == BufferCompressed && !isImage(a.Data):
		r.mismatch(v.col, "", "the image is not zlib data of at most %d MiB", fsimage.MaxSize>>20)
		a.Data = ""
	case t.Kind == BufferString && len(t.Values) > 0 && !slices.Contains(t.Values, a.Data) && !isPlaceholder(a):
		r.mismatch(v.col, "one of them is "+strings.TrimRight(t.Values[0], "\x00")+`, with its \x00`,
			"the string is none of those described")
		a.Data = t.Values[0]
	}
}

// resize cuts data, or extends it with zeros.
func resize(data string, size uint64) string {
	if uint64(len(data)) >= size {
		return data[:size]
	}
	return data + strings.Repeat("\x00", int(size)-len(data))
}

func (r *textReader) array(a *Arg, t *ArrayType, v *value) {
	count := uint64(len(v.items))
	if t.fixedCount() && count != t.MinLen {
		r.mismatch(v.col, "", "the array has %d elements, not %d", t.MinLen, count)
		count = t.MinLen
	}
	for i := range int(count) {
		if i < len(v.items) {
			a.Inner = append(a.Inner, r.arg(t.Elem, a.Dir, v.items[i]))
		} else {
			a.Inner = append(a.Inner, r.fallback(t.Elem, a.Dir, v.col))
		}
	}
}

func (r *textReader) union(a *Arg, t *UnionType, v *value) {
	option := slices.IndexFunc(t.Fields, func(f Field) bool { return f.Name == v.name })
	if option < 0 {
		r.mismatch(v.col, diag.DidYouMean(v.name, slices.Values(fieldNames(t.Fields))), "%s has no option %q",
			t.Name, v.name)
		option = t.DefaultOption()
		v.items = nil
	}
	a.choose(option, func(typ Type, dir Dir) *Arg {
		if len(v.items) == 0 {
			return r.fallback(typ, dir, v.col)
		}
		return r.arg(typ, dir, v.items[0])
	})
}
