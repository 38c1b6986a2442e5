package exchange

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"longtail/internal/corpus"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestADatabaseSurvivesAndEveryCutIsSeen(t *testing.T) {
	for seed := range 50 {
		texts := rapid.SliceOfNDistinct(rapid.String(), 0, 6, rapid.ID).Example(seed)
		data := EncodeDB(texts)
		got, err := ReadDB(bytes.NewReader(data))
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(texts))) {
			t.Fatalf("seed %d: %q %v", seed, got, err)
		}
		// Only a cut between two records leaves a valid file.
		valid := 0
		for size := 1; size < len(data); size++ {
			if _, err := ReadDB(bytes.NewReader(data[:size])); err == nil {
				valid++
			}
		}
		if valid != len(texts) {
			t.Fatalf("seed %d: %d cuts pass for whole files", seed, valid)
		}
	}
}

func TestDeletionsAndOversizedRecords(t *testing.T) {
	le := binary.LittleEndian
	record := append(le.AppendUint32(le.AppendUint32(EncodeDB([]string{"a", "b"}), recordMagic), 40),
		corpus.Hash("a")...)
	if got, err := ReadDB(bytes.NewReader(le.AppendUint64(slices.Clone(record), deleted))); err != nil ||
		!slices.Equal(got, []string{"b"}) {
		t.Error(got, err)
	}
	for _, data := range [][]byte{
		le.AppendUint32(le.AppendUint64(record, 0), 1<<31), EncodeDB([]string{strings.Repeat("a", prog.MaxTextSize+1)}),
	} {
		if _, err := ReadDB(bytes.NewReader(data)); err == nil || !strings.Contains(err.Error(), "over the limit") {
			t.Error(err)
		}
	}
}

const rustCorpus = `{"version": 1, "max_signal": [1], "programs": [
	{"calls": [
		{"syscall_idx": 0, "args": ["OutPtr", {"Const": 2048}]},
		{"syscall_idx": 1, "args": [{"ResultRef": {"call_idx": 0, "result_idx": 1}},
			{"Array": {"data": [0,0,0,0,0,0,0,0, 2,0,0,0,0,0,0,0], "element_sizes": [16], "struct_layouts": [],
				"pointers": [{"offset": 0, "value": {"Buffer": [104, 105]}}]}}, {"Const": 1}]},
		{"syscall_idx": 2, "args": [{"Filename": "/tmp/syz0"}, {"Const": 511}]},
		{"syscall_idx": 3, "args": [{"Vma": {"addr": 537919488, "size": 8192}}, {"Const": 8192}]}]},
	{"calls": [{"syscall_idx": 99, "args": []}]}]}`

func rustCalls(tb testing.TB) (*prog.Target, []*prog.Syscall) {
	target := testenv.Builtin(tb).Target
	return target, []*prog.Syscall{
		target.Syscall("pipe2"), target.Syscall("writev"), target.Syscall("mkdir"), target.Syscall("munmap"),
	}
}

func TestRustCorpusBecomesProgramText(t *testing.T) {
	target, calls := rustCalls(t)
	texts, err := ReadJSON(strings.NewReader(rustCorpus), calls)
	if err != nil || len(texts) != 2 || !strings.Contains(texts[1], `# {"calls":[{"syscall_idx":99`) {
		t.Fatal(texts, err)
	}
	const want = `pipe2(&(0x7f0000000000)={0xffffffffffffffff, <r0=>0xffffffffffffffff}, 0x800)
writev(r0, &(0x7f0000000040)=[{&(0x7f0000000080)="6869", 0x2}], 0x1)
mkdir(&(0x7f00000000c0)='./syz0\x00', 0x1ff)
munmap(&(0x7f0000100000/0x2000)=nil, 0x2000)
`
	if got := testenv.Parse(t, target, texts[0]).Text(); got != want {
		t.Error(got)
	}
}

func FuzzReadDB(f *testing.F) {
	f.Add(EncodeDB([]string{"getpid()\n", ""}))
	f.Fuzz(func(t *testing.T, data []byte) {
		texts, _ := ReadDB(bytes.NewReader(data))
		if again, err := ReadDB(bytes.NewReader(EncodeDB(texts))); err != nil || len(again) > len(texts) {
			t.Error(err)
		}
	})
}

func FuzzReadJSON(f *testing.F) {
	target, calls := rustCalls(f)
	f.Add(rustCorpus)
	f.Fuzz(func(t *testing.T, data string) {
		texts, _ := ReadJSON(strings.NewReader(data), calls)
		for _, text := range texts {
			if p, err := target.Parse(text, prog.Lenient); err == nil && p.Validate() != nil {
				t.Error(text)
			}
		}
	})
}
