package exchange

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"longtail/internal/jsonlimit"
	"longtail/internal/prog"
)

// rustValue is a value of syzkaller-rust. Memory is flat bytes, with the pointers and results in it
// listed by offset. "OutPtr" and "Null" are bare strings.
type rustValue struct {
	Const     *uint64
	ResultRef *struct {
		Call   int `json:"call_idx"`
		Result int `json:"result_idx"`
	}
	Buffer           []byte
	Composite, Array *rustMemory
	Filename         *string
	Vma              *struct{ Addr, Size uint64 }
	word             string
}

type rustMemory struct {
	Data     []byte
	Pointers []struct {
		Offset uint64
		Value  rustValue
	}
	ElementSizes []uint64 `json:"element_sizes"`
	// Layouts gives the start and end in Data of each field of some structs.
	Layouts []struct {
		Base   uint64      `json:"base_offset"`
		Ranges [][2]uint64 `json:"field_ranges"`
	} `json:"struct_layouts"`
}

func (v *rustValue) UnmarshalJSON(data []byte) error {
	type fields rustValue
	if data[0] == '"' {
		return json.Unmarshal(data, &v.word)
	}
	return json.Unmarshal(data, (*fields)(v))
}

type rustProgram struct {
	Calls []struct {
		Index int `json:"syscall_idx"`
		Args  []rustValue
	}
}

const maxJSONSize = 512 << 20

var errJSONTooLarge = fmt.Errorf("it is over the limit of %d MiB", maxJSONSize>>20)

// Each byte of a buffer is a value, and each pointer nests four deep.
var programLimits = jsonlimit.Limits{Values: 1 << 18, Depth: 400}

// ReadJSON turns syzkaller-rust's corpus.json into program text. Calls is the target that it was
// made with, in order. A program that does not fit becomes a comment that holds its JSON.
func ReadJSON(in io.Reader, calls []*prog.Syscall) (texts []string, err error) {
	data, err := io.ReadAll(io.LimitReader(in, maxJSONSize+1))
	if len(data) > maxJSONSize {
		return nil, errJSONTooLarge
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var outline struct {
		Version  int
		Programs []jsonlimit.Skipped
	}
	err = cmp.Or(err, json.Unmarshal(data, &outline))
	if err != nil {
		return nil, fmt.Errorf("it is no corpus.json: %w", err)
	}
	if outline.Version != 1 {
		return nil, fmt.Errorf("it has version %d, and only version 1 of corpus.json is known", outline.Version)
	}
	if len(outline.Programs) > maxPrograms {
		return nil, errTooMany
	}
	total := 0
	file := struct{ Programs jsonlimit.Each }{func(raw []byte) error {
		text := textOf(raw, calls)
		texts = append(texts, text)
		total += len(text)
		switch {
		case total > maxCorpusSize:
			return errTooLarge
		case len(texts) > maxPrograms:
			// The outline has counted only the last of several lists.
			return errTooMany
		}
		return nil
	}}
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, err
	}
	return texts, nil
}

func textOf(raw []byte, calls []*prog.Syscall) string {
	text, err := convert(raw, calls)
	if err == nil {
		return text
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, raw)
	return fmt.Sprintf("# not converted: %q\n# %s\n", err.Error(), compact.Bytes())
}

// converter writes one program as text. It names every result, by its call and its place there.
type converter struct {
	strings.Builder
	call, results, values int
}

const (
	resultsPerCall = 1000
	maxValues      = 100000
)

func convert(raw []byte, calls []*prog.Syscall) (string, error) {
	var p rustProgram
	if err := programLimits.Unmarshal(raw, &p); err != nil {
		return "", err
	}
	return p.text(calls)
}

func (p rustProgram) text(calls []*prog.Syscall) (string, error) {
	var c converter
	for i, call := range p.Calls {
		if call.Index < 0 || call.Index >= len(calls) || calls[call.Index] == nil ||
			len(call.Args) != len(calls[call.Index].Args) {
			return "", fmt.Errorf("call %d does not fit these descriptions; pass those that syzkaller-rust used", i)
		}
		meta := calls[call.Index]
		c.call = i
		c.results = 0
		if meta.Ret != nil {
			c.printf("%s = ", c.newResult())
		}
		c.printf("%s(", meta.Name)
		for j, arg := range call.Args {
			c.separate(j)
			c.value(meta.Args[j].Type, arg)
		}
		c.printf(")\n")
	}
	if c.values > maxValues || c.Len() > prog.MaxTextSize {
		return "", errors.New("it holds too many values")
	}
	return c.String(), nil
}

func (c *converter) printf(format string, args ...any) { fmt.Fprintf(c, format, args...) }

func (c *converter) separate(index int) {
	if index > 0 {
		c.printf(", ")
	}
}

func (c *converter) newResult() string {
	c.results++
	return fmt.Sprint("r", c.call*resultsPerCall+c.results-1)
}

func (c *converter) value(t prog.Type, v rustValue) {
	pointer, isPointer := t.(*prog.PtrType)
	resource, isResource := t.(*prog.ResourceType)
	switch {
	case v.Const != nil:
		c.printf("%#x", *v.Const)
	case v.ResultRef != nil:
		c.printf("r%d", max(v.ResultRef.Call*resultsPerCall+v.ResultRef.Result, 0))
	case v.Vma != nil:
		c.printf("&(%#x/%#x)=nil", 0x7f0000000000+v.Vma.Addr%prog.DataSize, v.Vma.Size)
	case isResource && len(resource.Resource.Values) > 0:
		c.printf("%#x", resource.Resource.Values[0])
	case !isPointer || v.word == "Null":
		c.printf("0x0")
	default:
		memory := cmp.Or(v.Composite, v.Array, &rustMemory{Data: v.Buffer})
		if v.Filename != nil {
			// syzkaller-rust also uses names under /tmp, which programs here may not.
			if path.IsAbs(*v.Filename) {
				*v.Filename = "./" + path.Base(*v.Filename)
			}
			memory.Data = []byte(*v.Filename + "\x00")
		}
		c.printf("&AUTO=")
		size := uint64(len(memory.Data))
		if v.word == "OutPtr" {
			size = leastSize(pointer.Elem)
		}
		c.memory(pointer.Elem, pointer.ElemDir, memory, 0, size)
	}
}

func leastSize(t prog.Type) uint64 {
	switch t := t.(type) {
	case *prog.BufferType:
		return max(t.Size, t.MinLen)
	case *prog.ArrayType:
		return t.MinLen * t.Elem.Common().Size
	}
	return t.Common().Size
}

func (m *rustMemory) slice(at, size uint64) []byte {
	end := uint64(len(m.Data))
	return m.Data[min(at, end):min(min(at, end)+size, end)]
}

// fieldRanges returns where the fields of the struct at an offset lie, or nil if that is not stored.
// Nothing else tells where one field of no fixed size ends and the next starts.
func (m *rustMemory) fieldRanges(t *prog.StructType, at uint64) [][2]uint64 {
	for _, layout := range m.Layouts {
		if t.Varlen && layout.Base == at && len(layout.Ranges) == len(t.Fields) {
			return layout.Ranges
		}
	}
	return nil
}

// memory writes the value of type t that lies at an offset, and has at most room bytes.
func (c *converter) memory(t prog.Type, dir prog.Dir, m *rustMemory, at, room uint64) {
	c.values++
	if c.values > maxValues || c.Len() > prog.MaxTextSize {
		return
	}
	if !t.Common().Varlen {
		room = t.Common().Size
	}
	switch t := t.(type) {
	case *prog.BufferType:
		data := m.slice(at, room)
		// Behind a pointer, a name under /tmp is plain bytes. It keeps its length, which other values may hold.
		if name, ok := bytes.CutPrefix(data, []byte("/tmp/")); ok && t.Kind == prog.BufferFilename {
			data = append([]byte(".////"), name...)
		}
		c.printf(`"%x"/%d`, data, room)
	case *prog.StructType:
		c.printf("{")
		var shift uint64
		ranges := m.fieldRanges(t, at)
		for i, f := range t.Fields {
			c.separate(i)
			fieldDir, size := dir, room-min(t.Size+shift, room)
			if f.HasDir {
				fieldDir = f.Dir
			}
			start := at + f.Offset + shift
			if ranges != nil && f.Type.Common().Varlen {
				start = ranges[i][0]
				size = uint64(len(m.slice(start, min(ranges[i][1]-start, room))))
			}
			c.memory(f.Type, fieldDir, m, start, size)
			if f.Type.Common().Varlen {
				shift += size
			}
		}
		c.printf("}")
	case *prog.ArrayType:
		c.printf("[")
		for i, used := 0, uint64(0); used < room && c.values <= maxValues; i++ {
			size := t.Elem.Common().Size
			if t.Elem.Common().Varlen {
				size = room - used
				if at == 0 && i < len(m.ElementSizes) {
					size = min(m.ElementSizes[i], size)
				}
			}
			c.separate(i)
			c.memory(t.Elem, dir, m, at+used, size)
			used += max(size, 1)
		}
		c.printf("]")
	case *prog.UnionType:
		// Which option was chosen is not stored. Any that holds all the bytes means the same to the kernel.
		fits := slices.IndexFunc(t.Fields, func(f prog.Field) bool {
			return f.Type.Common().Size == room || f.Type.Common().Varlen
		})
		option := t.Fields[max(fits, 0)]
		c.printf("@%s=", option.Name)
		c.memory(option.Type, dir, m, at, room)
	default:
		c.word(t, dir, m, at)
	}
}

// word writes a pointer or an integer.
func (c *converter) word(t prog.Type, dir prog.Dir, m *rustMemory, at uint64) {
	if _, isResource := t.(*prog.ResourceType); isResource && dir != prog.DirIn {
		c.printf("<%s=>", c.newResult())
	}
	for _, pointer := range m.Pointers {
		if pointer.Offset == at {
			c.value(t, pointer.Value)
			return
		}
	}
	scalar, ok := t.(prog.Scalar)
	if !ok {
		c.printf("0x0")
		return
	}
	var word [8]byte
	size := min(scalar.Int().Size, 8)
	copy(word[:], m.slice(at, size))
	if scalar.Int().Format == prog.FormatBigEndian {
		slices.Reverse(word[:size])
	}
	c.printf("%#x", scalar.Int().Truncate(binary.LittleEndian.Uint64(word[:])>>scalar.Int().BitOffset))
}
