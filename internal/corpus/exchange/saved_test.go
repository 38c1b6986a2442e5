package exchange

import (
	"strings"
	"testing"

	"longtail/internal/syzlang"
	"longtail/internal/testenv"
)

const savedIR = `"program_ir": {"calls": [{"syscall_idx": 70, "args": [{"Const": 3}]},
	{"syscall_idx": 2, "args": [{"ResultRef": {"call_idx": 0, "result_idx": 0}}, {"Buffer": [7, 8]}, {"Const": 2}]},
	{"syscall_idx": 5, "args": ["Null"]}]}`

func TestASavedProgramsCallsAreFoundByName(t *testing.T) {
	const want = "r0 = dup(0x3)\nwrite(r0, &(0x7f0000000000)=\"0708\", 0x2)\nclose(0xffffffffffffffff)\n"
	for _, names := range []string{
		`"program": "0. dup(0x3)\n1. write(...)\n2. close(NULL)"`, `"program": "", "shape": "dup->write->close"`,
	} {
		p, err := ReadSaved(testenv.Builtin(t).Target, "{"+names+", "+savedIR+"}")
		if err != nil {
			t.Fatal(err)
		}
		if p.Text() != want {
			t.Error(p.Text())
		}
	}
}

func TestASavedProgramThatCannotBeRead(t *testing.T) {
	for text, want := range map[string]string{
		`[`:                                 "no repro.json",
		`{"program": "0. getpid()"}`:        "no program_ir",
		`{"shape": "dup", ` + savedIR + `}`: "names the calls",
		`{"shape": "dup->odd->close", "target_bundle": "b.json", ` + savedIR + `}`: `pass "bundle:b.json"`,
	} {
		if _, err := ReadSaved(testenv.Builtin(t).Target, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestStoredRangesPartTwoTails(t *testing.T) {
	compiled, err := syzlang.Compile([]syzlang.Source{
		{Name: "a.txt", Text: "write(p ptr[in, s])\ns {\n\ta int16\n\tb array[int16]\n\tc array[int8]\n} [packed]\n"},
		{Name: "a.const", Text: "arches = amd64\n__NR_write = 1\n"},
	}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	p, err := ReadSaved(compiled.Target, `{"shape": "write", "program_ir": {"calls": [{"args": [{"Composite": {
		"data": [1, 0, 2, 0, 3, 4, 5], "struct_layouts": [{"base_offset": 0, "field_ranges": [[0, 2], [2, 4], [4, 7]]}]
	}}]}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(p.Text(), `{0x1, [0x2], "030405"}`) {
		t.Error(p.Text())
	}
}

func TestANameUnderTmpBecomesRelativeAsBytesToo(t *testing.T) {
	p, err := ReadSaved(testenv.Builtin(t).Target,
		`{"shape": "rmdir", "program_ir": {"calls": [{"args": [{"Buffer": [47, 116, 109, 112, 47, 113, 0]}]}]}}`)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(p.Text(), `'.////q\x00'`) {
		t.Error(p.Text())
	}
}
