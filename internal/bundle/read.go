package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"time"

	"longtail/internal/diag"
	"longtail/internal/jsonlimit"
	"longtail/internal/prog"
)

// Limits on a bundle. Types are inlined everywhere, so real ones are large but shallow.
const (
	MaxSize     = 256 << 20
	maxNesting  = 400
	maxTypeSize = prog.DataSize
	// Strings are padded to their type's size, so a few bytes can ask for many.
	maxStringBytes = 64 << 20
)

// The largest built-in call has about 100,000 values. Nesting has a check of its own.
var callLimits = jsonlimit.Limits{Values: 1 << 20, Depth: math.MaxInt}

type reader struct {
	resources   map[string]*prog.Resource
	stringBytes uint64
}

var validName = regexp.MustCompile(`^[A-Za-z_][\w$]*$`)

// Read returns a bundle's target, and the names of its calls in the file's order. A bundle's IDs
// fit only the executor that it was made for, so calls get their numbers from consts, by name.
func Read(data []byte, consts map[string]uint64) (*prog.Target, []string, error) {
	if tooDeep(data) {
		return nil, nil, fmt.Errorf("its types nest more than %d deep", maxNesting)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var b header
	if err := json.Unmarshal(data, &b); err != nil {
		return nil, nil, fmt.Errorf("it is no bundle: %w", err)
	}
	if b.FormatVersion != formatVersion || b.Source.OS != "linux" || b.Source.Arch != "amd64" {
		return nil, nil, fmt.Errorf("it has format %d for %q; only format %d for linux/amd64 is known",
			b.FormatVersion, b.Source.OS+"/"+b.Source.Arch, formatVersion)
	}
	r, calls := &reader{resources: map[string]*prog.Resource{}}, map[string]*prog.Syscall{}
	var order []string
	file := struct{ Syscalls jsonlimit.Each }{func(text []byte) error {
		var c call
		if err := callLimits.Unmarshal(text, &c); err != nil {
			return fmt.Errorf("it is no bundle: call %d: %w", len(order)+1, err)
		}
		reason := diag.Catch[refusal](func() {
			if calls[c.Name] != nil || !validName.MatchString(c.Name) {
				refuse("the name is malformed, or taken")
			}
			calls[c.Name] = r.call(c, consts)
			order = append(order, c.Name)
		})
		if reason != "" {
			return fmt.Errorf("call %.100q: %s", c.Name, reason)
		}
		return nil
	}}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, nil, err
	}
	return prog.NewTarget(prog.Arches["amd64"], sortedValues(calls), sortedValues(r.resources), consts), order, nil
}

// tooDeep spares the decoder, which reads a nested type's text once for each level above it.
func tooDeep(data []byte) bool {
	depth := 0
	return slices.ContainsFunc(data, func(c byte) bool {
		switch c {
		case '{':
			depth++
		case '}':
			depth = max(depth-1, 0)
		}
		return depth > maxNesting
	})
}

func sortedValues[T any](byName map[string]T) (values []T) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

func (r *reader) call(c call, consts map[string]uint64) *prog.Syscall {
	base, _, _ := strings.Cut(c.Name, "$")
	number, known := consts["__NR_"+base]
	a := c.Attrs
	call := &prog.Syscall{Name: c.Name, CallName: base, NR: number, Pseudo: !known, File: "bundle",
		Attrs: prog.CallAttrs{
			AutomaticHelper: a.AutomaticHelper, NoGenerate: a.NoGenerate, Disabled: a.Disabled,
			IgnoreReturn:  a.IgnoreReturn,
			BreaksReturns: a.BreaksReturns, NoMinimize: a.NoMinimize, NoSquash: a.NoSquash, RemoteCover: a.RemoteCover,
			Snapshot: a.Snapshot, KFuzzTest: a.KFuzzTest, Fsck: orZero(a.Fsck),
			Timeout:     time.Duration(orZero(a.Timeout)) * time.Millisecond,
			ProgTimeout: time.Duration(orZero(a.ProgTimeout)) * time.Millisecond,
		}}
	if len(c.ArgNames) != len(c.Args) || len(c.Args) > prog.MaxArgs {
		refuse("it has too many arguments, or not a name for each")
	}
	for i, arg := range c.Args {
		t := r.read(arg)
		switch t.(type) {
		case *prog.BufferType:
			t = pointerTo(t, prog.DirIn, false)
		case *prog.StructType, *prog.UnionType, *prog.ArrayType:
			refuse("argument %d does not fit a register", i)
		}
		call.Args = append(call.Args, prog.Field{Name: c.ArgNames[i], Type: t})
	}
	if c.Ret.Resource != nil {
		call.Ret = r.resource(c.Ret.Resource, false)
	}
	return call
}

func word(name string, optional bool) prog.TypeCommon {
	return prog.TypeCommon{Name: name, Size: 8, Align: 8, Optional: optional}
}

func pointerTo(elem prog.Type, dir prog.Dir, optional bool) prog.Type {
	return &prog.PtrType{TypeCommon: word("ptr", optional), Elem: elem, ElemDir: dir}
}

func indexOf(names []string, name string) int {
	i := slices.Index(names, name)
	if i < 0 {
		refuse("%.50q is none of %s", name, strings.Join(names, ", "))
	}
	return i
}

func checkRange(low, high uint64) {
	if low > high || low > maxTypeSize {
		refuse("the range %d to %d is empty or too large", low, high)
	}
}

func (r *reader) read(t typ) prog.Type {
	switch {
	case t.word == "Void":
		return &prog.BufferType{TypeCommon: prog.TypeCommon{Name: "void", Align: 1}, Ranged: true}
	case t.word == "Filename":
		return r.text(&text{Filename: true})
	case t.String != nil:
		return r.text(t.String)
	case t.Buffer != nil:
		return readBuffer(t.Buffer)
	case t.Resource != nil || t.OptionalResource != nil:
		return r.resource(cmp.Or(t.Resource, t.OptionalResource), t.Resource == nil)
	case t.Ptr != nil:
		return pointerTo(r.read(t.Ptr.Inner), prog.Dir(indexOf(dirNames, t.Ptr.Dir)), t.Ptr.Optional)
	case t.Vma != nil:
		most := min(t.Vma.Max, prog.DataSize/prog.Arches["amd64"].PageSize)
		checkRange(t.Vma.Min, most)
		return &prog.VmaType{TypeCommon: word("vma", t.Vma.Optional), MinPages: t.Vma.Min, MaxPages: most}
	case t.Array != nil:
		return r.array(t.Array)
	case t.Struct != nil:
		return r.structure(t.Struct)
	case t.Union != nil:
		return r.union(t.Union)
	}
	return readScalar(t, 0)
}

func (n integer) common(name string) prog.IntCommon {
	if n.Size > 8 || bits.OnesCount64(n.Size) != 1 {
		refuse("an integer has %d bytes", n.Size)
	}
	t := prog.IntCommon{TypeCommon: prog.TypeCommon{Name: name, Size: n.Size, Align: n.Size}}
	if n.Endian == "Big" && n.Size > 1 {
		t.Format = prog.FormatBigEndian
	}
	return t
}

// readScalar reads an integer type. Unit, if not 0, is the size of a bitfield's storage.
func readScalar(t typ, unit uint64) prog.Scalar {
	sized := func(n integer, name string) prog.IntCommon {
		n.Size = cmp.Or(unit, n.Size)
		return n.common(name)
	}
	switch c := t.Const; {
	case t.Proc != nil:
		return &prog.ProcType{
			IntCommon: sized(t.Proc.integer, "proc"), Start: t.Proc.Start, PerProc: max(t.Proc.PerProc, 1),
		}
	case t.Len != nil:
		kind := prog.LenKind(indexOf(lenKindNames, t.Len.Kind))
		return &prog.LenType{
			IntCommon: sized(t.Len.integer, "len"), Kind: kind, UnitBits: 8 * min(max(t.Len.Scale, 1), 8),
			Path: readPath(t.Len),
		}
	case c == nil:
		refuse("a type is unknown")
	case c.Range != nil:
		return &prog.IntType{IntCommon: sized(c.integer, "int"), Ranged: true, Min: c.Range[0], Max: c.Range[1]}
	case len(c.Values) == 1:
		return &prog.ConstType{IntCommon: sized(c.integer, "const"), Value: c.Values[0]}
	case len(c.Values) > 1:
		return prog.NewFlags(sized(c.integer, "flags"), slices.Compact(slices.Sorted(slices.Values(c.Values))))
	}
	return &prog.IntType{IntCommon: sized(t.Const.integer, "int")}
}

func readPath(l *length) (path prog.Path) {
	root, _ := l.Target.Root.(map[string]any)
	if levels, ok := root["Parent"].(float64); ok {
		path = slices.Repeat(prog.Path{prog.PathParent}, int(min(max(levels, 1), maxNesting)))
	} else if name, ok := cmp.Or(root["Arg"], root["Type"]).(string); ok {
		path = prog.Path{name}
	}
	path = append(path, l.Target.Fields...)
	if len(path) == 0 {
		return prog.Path{prog.PathParent}
	}
	return path
}

func (r *reader) resource(res *resource, optional bool) *prog.ResourceType {
	if r.resources[res.Kind] == nil {
		if len(res.Lineage) == 0 || res.Lineage[len(res.Lineage)-1] != res.Kind {
			refuse("the lineage of %.50q does not end with it", res.Kind)
		}
		if len(res.Values) == 0 {
			res.Values = []uint64{0}
		}
		r.resources[res.Kind] = &prog.Resource{Name: res.Kind, Lineage: res.Lineage, Values: res.Values}
	}
	t := &prog.ResourceType{IntCommon: integer{Size: res.Size}.common(res.Kind), Resource: r.resources[res.Kind]}
	t.Optional = optional
	return t
}

func readBuffer(b *buffer) prog.Type {
	checkRange(b.Min, b.Max)
	t := &prog.BufferType{TypeCommon: prog.TypeCommon{Name: "array", Align: 1, Varlen: b.Min != b.Max}}
	t.Ranged = b.Min != 0 || b.Max != anyBufferSize
	if t.Ranged {
		t.MinLen = b.Min
		t.MaxLen = min(b.Max, maxTypeSize)
	}
	if !t.Varlen {
		t.Size = b.Min
	}
	if dir := slices.Index(dirNames, b.Dir); dir >= 0 {
		return pointerTo(t, prog.Dir(dir), false)
	}
	return t
}

func (r *reader) text(s *text) prog.Type {
	t := &prog.BufferType{
		TypeCommon: prog.TypeCommon{Name: "string", Align: 1, Size: orZero(s.Size), Varlen: s.Size == nil},
		Kind:       prog.BufferString, NoZero: s.NoZero,
	}
	if t.Size > 64<<10 {
		refuse("a string has %d bytes", t.Size)
	}
	if s.Filename {
		t.Kind = prog.BufferFilename
		return t
	}
	r.stringBytes += t.Size * uint64(len(s.Values))
	if r.stringBytes > maxStringBytes {
		refuse("the bundle's padded strings are over the limit of %d MiB", maxStringBytes>>20)
	}
	for _, codes := range s.Values {
		size := uint64(len(codes))
		if !t.Varlen {
			size = t.Size
		} else if !t.NoZero {
			size++
		}
		value := make([]byte, size)
		for i := range min(len(value), len(codes)) {
			value[i] = byte(codes[i])
		}
		t.Values = append(t.Values, string(value))
	}
	return t
}
