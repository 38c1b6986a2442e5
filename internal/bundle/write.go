package bundle

import (
	"math/bits"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// New returns a bundle of those calls that the format can hold.
func New(calls []*prog.Syscall) *Bundle {
	b := &Bundle{Syscalls: []call{}, Summary: Summary{Total: len(calls), Reasons: []Skip{}}}
	b.FormatVersion = formatVersion
	b.Source.Kind = "longtail"
	b.Source.OS = "linux"
	b.Source.Arch = "amd64"
	b.Source.Revision = "unknown"
	for _, c := range calls {
		if reason := diag.Catch[refusal](func() {
			b.Syscalls = append(b.Syscalls, new(writer).call(c))
		}); reason != "" {
			b.Summary.Reasons = append(b.Summary.Reasons, Skip{c.Name + ": " + string(reason), 1})
		}
	}
	b.Summary.Exported = len(b.Syscalls)
	b.Summary.Skipped = len(b.Summary.Reasons)
	return b
}

type writer struct {
	inside []prog.Type
	types  int
}

// Inlining multiplies shared types, to gigabytes for a few of syzkaller's calls.
const maxTypesPerCall = 100000

func (w *writer) call(c *prog.Syscall) call {
	a := c.Attrs
	out := call{Name: c.Name, ID: c.ID, ArgNames: []string{}, Args: []typ{}, Ret: typ{word: "None"}, Attrs: attrs{
		AutomaticHelper: a.AutomaticHelper, NoGenerate: a.NoGenerate, Disabled: a.Disabled,
		IgnoreReturn:  a.IgnoreReturn,
		BreaksReturns: a.BreaksReturns, NoMinimize: a.NoMinimize, NoSquash: a.NoSquash, RemoteCover: a.RemoteCover,
		Snapshot: a.Snapshot, KFuzzTest: a.KFuzzTest, Fsck: orNull(a.Fsck),
		Timeout:     orNull(uint16(min(a.Timeout.Milliseconds(), 65535))),
		ProgTimeout: orNull(uint16(min(a.ProgTimeout.Milliseconds(), 65535))),
	}}
	for _, arg := range c.Args {
		out.ArgNames, out.Args = append(out.ArgNames, arg.Name), append(out.Args, w.write(arg.Type))
	}
	if c.Ret != nil {
		out.Ret = typ{kinds: kinds{Resource: writeResource(c.Ret)}}
	}
	return out
}

func (w *writer) write(t prog.Type) (out typ) {
	w.types++
	if w.types > maxTypesPerCall || slices.Contains(w.inside, t) {
		refuse("a type is recursive, or too large to inline")
	}
	w.inside = append(w.inside, t)
	defer func() { w.inside = w.inside[:len(w.inside)-1] }()
	switch t := t.(type) {
	case *prog.PtrType:
		out.Ptr = &pointer{w.write(t.Elem), dirNames[t.ElemDir], t.Optional}
	case *prog.VmaType:
		out.Vma = &vma{max(t.MinPages, 1), max(t.MaxPages, 1), t.Optional}
		if t.MaxPages == 0 {
			out.Vma.Max = 4
		}
	case *prog.ArrayType:
		out.Array = (&array{w.write(t.Elem), t.MinLen, t.MaxLen})
		if !t.Ranged {
			out.Array.Max = anyArrayLen
		}
	case *prog.BufferType:
		return writeBuffer(t)
	case *prog.StructType:
		out.Struct = w.structure(t)
	case *prog.UnionType:
		out.Union = newAggregate(t)
		for _, f := range t.Fields {
			if f.Cond != nil {
				refuse("unsupported conditional field")
			}
			out.Union.add(f, w.write(f.Type))
		}
	case prog.Scalar:
		return writeScalar(t, t.Int().Size)
	}
	return out
}

func writeResource(t *prog.ResourceType) *resource {
	return &resource{t.Resource.Name, t.Size, t.Resource.Values, t.Resource.Lineage}
}

func writeScalar(t prog.Scalar, size uint64) (out typ) {
	n, width := integer{size, "Native"}, orNull(t.Int().BitLength)
	if format := t.Int().Format; format == prog.FormatBigEndian {
		n.Endian = "Big"
	} else if format != prog.FormatNative {
		refuse("unsupported fmt")
	}
	switch t := t.(type) {
	case *prog.ConstType:
		out.Const = &constant{integer: n, Values: []uint64{t.Value}, Bits: width}
	case *prog.FlagsType:
		out.Const = &constant{integer: n, Values: t.Values, Bits: width}
	case *prog.IntType:
		out.Const = (&constant{integer: n, Values: []uint64{}, AllowAny: !t.Ranged, Bits: width})
		if t.Ranged {
			out.Const.Range = &[2]uint64{t.Min, t.Max}
		}
	case *prog.LenType:
		out.Len = &length{integer: n, Kind: lenKindNames[t.Kind], Scale: t.UnitBits / 8, Bits: width}
		if t.UnitBits < 8 {
			refuse("unsupported bitsize")
		}
		out.Len.Target.Root, out.Len.Target.Fields = writePath(t.Path)
	case *prog.ProcType:
		out.Proc = &proc{n, t.Start, t.PerProc}
	case *prog.ResourceType:
		out.Resource = writeResource(t)
		if t.Optional {
			out.Resource, out.OptionalResource = nil, out.Resource
		}
	default:
		refuse("unsupported checksum")
	}
	if width != nil && out.Const == nil && out.Len == nil {
		refuse("unsupported bitfield")
	}
	return out
}

func writePath(path prog.Path) (root any, fields []string) {
	parents := 0
	for parents < len(path) && path[parents] == prog.PathParent {
		parents++
	}
	if parents > 0 {
		return map[string]int{"Parent": parents}, path[parents:]
	}
	return map[string]string{"Arg": path[0]}, path[1:]
}

func writeBuffer(t *prog.BufferType) (out typ) {
	switch {
	case t.Name == "void":
		out.word = "Void"
	case t.Kind == prog.BufferFilename && t.Varlen && !t.NoZero:
		out.word = "Filename"
	case t.Kind == prog.BufferBlob && t.Ranged:
		out.Buffer = &buffer{t.MinLen, t.MaxLen, "Plain"}
	case t.Kind == prog.BufferBlob:
		out.Buffer = &buffer{0, anyBufferSize, "Plain"}
	case t.Kind == prog.BufferString || t.Kind == prog.BufferFilename:
		out.String = (&text{Values: [][]uint16{}, NoZero: t.NoZero, Filename: t.Kind == prog.BufferFilename})
		if !t.Varlen {
			out.String.Size = &t.Size
		}
		for _, value := range t.Values {
			if !t.NoZero {
				value = strings.TrimSuffix(value, "\x00")
			}
			codes := make([]uint16, len(value))
			for i := range codes {
				codes[i] = uint16(value[i])
			}
			out.String.Values = append(out.String.Values, codes)
		}
	default:
		refuse("unsupported glob, text or image")
	}
	return out
}

func newAggregate(t prog.Type) *aggregate {
	name, _, _ := strings.Cut(t.Common().Name, "[")
	return &aggregate{Name: &name, Size: t.Common().Size, Varlen: t.Common().Varlen, Packed: true}
}

func (a *aggregate) add(f prog.Field, t typ) {
	var dir *string
	if f.HasDir {
		dir = &dirNames[f.Dir]
	}
	a.Fields = append(a.Fields, t)
	a.Names = append(a.Names, f.Name)
	a.Dirs = append(a.Dirs, dir)
}

// bitSpan returns the bits of its struct that a bitfield takes, or false for another field.
func bitSpan(f prog.Field) (first, end uint64, ok bool) {
	scalar, ok := f.Type.(prog.Scalar)
	if !ok || scalar.Int().BitLength == 0 {
		return 0, 0, false
	}
	first = f.Offset*8 + scalar.Int().BitOffset
	return first, first + scalar.Int().BitLength, true
}

// structure writes a struct packed, with its padding spelt out.
func (w *writer) structure(t *prog.StructType) *aggregate {
	a := newAggregate(t)
	a.Align = orNull(t.AlignAttr)
	var offset uint64
	padTo := func(end uint64) {
		for offset < end {
			size := uint64(1) << min(bits.Len64(end-offset)-1, 3)
			a.add(prog.Field{}, writeScalar(&prog.ConstType{}, size))
			offset += size
		}
	}
	inRun := false
	for i, f := range t.Fields {
		if i > 0 && i == t.Overlay {
			offset = 0
			a.Overlay = new(len(a.Fields))
		}
		first, end, isBitfield := bitSpan(f)
		if !isBitfield {
			padTo(f.Offset)
			a.add(f, w.write(f.Type))
			if !f.Type.Common().Varlen {
				offset += f.Type.Common().Size
			}
			continue
		}
		if !inRun {
			padTo(first / 8)
		}
		// A run goes on while the next bitfield shares a byte or a unit with this one.
		inRun = i+1 < len(t.Fields)
		if inRun {
			next, _, ok := bitSpan(t.Fields[i+1])
			inRun = ok && next == end && (end%8 != 0 || t.Fields[i+1].Offset == f.Offset)
		}
		size := (end+7)/8 - offset
		if inRun {
			size = 0
		} else if size > 8 ||
			f.Type.(prog.Scalar).Int().Format == prog.FormatBigEndian && size != f.Type.Common().Size {
			refuse("unsupported bitfield")
		}
		a.add(f, writeScalar(f.Type.(prog.Scalar), size))
		offset += size
	}
	if t.Overlay == 0 {
		padTo(t.Size)
	}
	return a
}
