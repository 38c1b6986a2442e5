package bundle

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func encode(tb testing.TB, calls ...*prog.Syscall) []byte {
	data, err := json.Marshal(New(calls))
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

// encodeBits rewrites p so that each bitfield is placed by its first byte, and encodes it. A bundle keeps a field's
// bits, but not its unit.
func encodeBits(p *prog.Prog) []byte {
	var place func(args []*prog.Arg)
	place = func(args []*prog.Arg) {
		for _, a := range args {
			place(a.Inner)
			shared, ok := a.Type.(*prog.StructType)
			if !ok {
				continue
			}
			own := *shared
			own.Fields, a.Type = slices.Clone(own.Fields), &own
			for i, f := range own.Fields {
				if first, end, ok := bitSpan(f); ok && f.Type.(prog.Scalar).Int().Format == prog.FormatNative {
					bits := &prog.IntType{
						IntCommon: prog.IntCommon{
							TypeCommon: prog.TypeCommon{Size: 8}, BitOffset: first % 8, BitLength: end - first,
						},
					}
					own.Fields[i].Offset, own.Fields[i].Type, a.Inner[i].Type = first/8, bits, bits
				}
			}
		}
	}
	for _, call := range p.Calls {
		place(call.Args)
	}
	code, _ := p.Encode(nil, func(call *prog.Syscall) uint64 { return call.NR })
	return code
}

// A program must put the same bytes in the same places whether its types come from syzlang or a bundle.
func TestProgramsMeanTheSameAfterATripThroughABundle(t *testing.T) {
	original := testenv.Builtin(t).Target
	target, order, err := Read(encode(t, original.Syscalls...), original.Consts)
	if err != nil || len(order) < len(original.Syscalls)*9/10 {
		t.Fatal(len(order), err)
	}
	g, _ := prog.NewGenerator(target, target.Syscalls, nil)
	for i, call := range target.Syscalls {
		if call.Attrs.Disabled {
			continue
		}
		p := g.Generate(rand.New(rand.NewPCG(uint64(i), 0)), call, 1)
		text, invalid := p.Text(), p.Validate()
		if invalid != nil || !bytes.Equal(encodeBits(p), encodeBits(testenv.Parse(t, original, text))) {
			t.Errorf("%s differs:\n%s", call.Name, text)
		}
	}
}

const bitfields = `{"format_version": 1, "source": {"os": "linux", "arch": "amd64"}, "syscalls": [{"name": "close$x", "id": 9999, "ret": "Int",
	"arg_names": ["p"], "args": [{"Ptr": {"dir": "In", "inner": {"Struct": {"packed": true, "size": 8, "field_names": ["a", "b", "", "n"], "fields": [
		{"Const": {"size": 0, "values": [], "bitfield_bits": 4}}, {"Const": {"size": 1, "values": [18446744073709551615], "bitfield_bits": 4}},
		{"Const": {"size": 3, "values": [0]}},
		{"Len": {"size": 4, "endian": "Big", "kind": "Bytes", "scale": 2, "target": {"root": {"Parent": 1}, "fields": []}}}]}}}}]}]}`

func TestCallsAreFoundByNameAndPaddingIsNotSpelt(t *testing.T) {
	target, _, err := Read([]byte(bitfields), map[string]uint64{"__NR_close": 3})
	if err != nil {
		t.Fatal(err)
	}
	call := target.Syscall("close$x")
	fields := call.Args[0].Type.(*prog.PtrType).Elem.(*prog.StructType).Fields
	if got := target.DefaultProg(call).Text(); call.NR != 3 || fields[2].Offset != 4 ||
		fields[1].Type.(prog.Scalar).Int().BitOffset != 4 ||
		!strings.Contains(got, "{0x0, 0xffffffffffffffff, 0x4}") {
		t.Error(got, fields)
	}
	for text, want := range map[string]string{
		"[": "no bundle", `{"format_version": 2}`: "only format 1", strings.Repeat(`{"a":`, 1000): "nest more than",
		strings.Replace(bitfields, `"size": 4`, `"size": 5`, 1): `call "close$x": an integer has 5 bytes`,
	} {
		if _, _, err := Read([]byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	builtin := testenv.Builtin(f).Target
	f.Add([]byte(bitfields))
	f.Add(encode(f, builtin.Syscall("bind$unix"), builtin.Syscall("writev"), builtin.Syscall("mmap")))
	f.Fuzz(func(t *testing.T, data []byte) {
		target, _, err := Read(data, nil)
		if err != nil {
			return
		}
		if g, err := prog.NewGenerator(target, target.Syscalls, nil); err == nil {
			if p := g.Generate(rand.New(rand.NewPCG(1, 0)), nil, 3); p.Text() == "" {
				t.Error("no program")
			}
		}
	})
}
