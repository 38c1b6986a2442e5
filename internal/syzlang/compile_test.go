package syzlang

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"longtail/internal/prog"
)

const testConsts = "arches = amd64, 386\nONE = 1\nTWO = 2, 386:3\nGONE = ???\n__NR_call = 7\n"

func compileText(text, arch string) (*Result, error) {
	return Compile([]Source{{"a.txt", text}, {"a.txt.const", testConsts}}, arch)
}

func TestErrorsSayWhereAndWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		"call(a int3)":                           "a.txt:1:8: unknown type \"int3\"\n    call(a int3)\n           ^ did you mean int32?",
		"\n\ncall(a int8":                        `a.txt:3:12: expected "," or ")"`,
		"resorce r[int8]":                        "did you mean resource?",
		"call(a flags[sett])\nset = 1":           "did you mean set?",
		"call(a set)\nset = 1":                   "write flags[set]",
		"call(buf buffer[in], n len[buff])":      "1:28: there is no field \"buff\"",
		"call(a ptr[inn, int8])":                 "in, out and inout",
		"call(a s)\ns {\na int8\n}":              "pass it by pointer",
		"call() (disable)":                       "did you mean disabled?",
		"call()\ncall()":                         "the first is at a.txt:1",
		"call(a int8, a int8)":                   "two fields named a",
		"call() int8":                            "only a resource",
		"s {\na int8":                            "s is never closed",
		"s {\na const[1]\n}":                     "with a base such as int32",
		"s {\na int8:9\n}":                       "1 to 8 bits",
		"s {\na array[int8]\nb int8\n}":          "add [packed]",
		"s {\na int64\n} [size[4]]":              "does not always fit",
		"s {\na ptr[in, s]\n}":                   "always contains itself",
		"s {\na s\n}":                            "always contains itself",
		"s {\na int8 (if[value[b]])\n}":          `no field "b"`,
		"u [\na array[int8]\n]":                  "add [varlen]",
		"type t[A] A\ncall(a t[int8, int8])":     "t takes 1 arguments, not 2",
		"type t t\ncall(a t)":                    "refers to itself",
		"a = b\nb = a":                           "nests more than",
		"resource r[r]":                          "nests more than",
		"call(a ptr[in, string[\"long\", 2]])":   "needs 5 bytes",
		"call(a ptr[in, array[int8, 9:1]])":      "bad count",
		"call(a " + strings.Repeat("ptr[", 9999): "nest more than",
		"c\x00a\x00":                             "save the file as UTF-8",
		"type t[A] {\na ptr[in, t[array[A, A]], opt]\n}\ncall(a ptr[in, t[1]])": "grow past",
	} {
		if _, err := compileText(text, "amd64"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v\nwant %s", text, err, want)
		}
	}
}

func TestLayout(t *testing.T) {
	for _, c := range []struct{ arch, fields, attrs, want string }{
		{"amd64", "int8, int64, int16", "", "0 8 16 size 24 align 8"},
		{"386", "int8, int64, intptr", "", "0 4 12 size 16 align 4"},
		{"amd64", "int8, int64, int16", "[packed, align[4]]", "0 1 9 size 12 align 4"},
		{"amd64", "int8", "[size[TWO]]", "0 size 2 align 1"},
		{"386", "int8", "[size[TWO]]", "0 size 3 align 1"},
		{"amd64", "int8:3, int32:20, int16:10, int8", "", "0.0 0.3 4.0 6 size 8 align 4"},
		{"amd64", "int8:7, int16:4, int8", "[packed]", "0.0 0.7 2 size 3 align 1"},
		{"amd64", "int32, int8, int16 (out_overlay)", "", "0 4 0 size 8 align 4"},
		{"amd64", "int64, int8, array[int16]", "", "0 8 10 size 10+ align 8"},
		{"amd64", `fmt[dec; int8], string["ab"], array[const[1; int16]; 2]`, "", "0 20 24 size 28 align 2"},
	} {
		text := "s {\n"
		for i, typ := range strings.Split(c.fields, ", ") {
			text += fmt.Sprintf("f%d %s\n", i, strings.ReplaceAll(typ, ";", ","))
		}
		result, err := compileText(text+"} "+c.attrs, c.arch)
		if err != nil {
			t.Fatal(err)
		}
		s, got := result.Aggregates["s"].(*prog.StructType), ""
		for _, f := range s.Fields {
			got += fmt.Sprint(f.Offset)
			if scalar, ok := f.Type.(prog.Scalar); ok && scalar.Int().BitLength != 0 {
				got += fmt.Sprint(".", scalar.Int().BitOffset)
			}
			got += " "
		}
		got += fmt.Sprintf("size %d%s align %d", s.Size, map[bool]string{true: "+"}[s.Varlen], s.Align)
		if got != c.want {
			t.Errorf("%s %s on %s: %s, want %s", c.fields, c.attrs, c.arch, got, c.want)
		}
	}
}

func TestMissingConstants(t *testing.T) {
	result, err := compileText(
		"call$a(a const[GONE])\ncall$b(a flags[set])\nother()\ncall$c(a const[ONF])\nset = ONE, GONE", "amd64")
	if err != nil {
		t.Fatal(err)
	}
	want := []Dropped{
		{"call$a", "GONE has no value on amd64"}, {"other", "__NR_other has no value on amd64"},
		{"call$c", "ONF has no value on amd64"},
	}
	if !reflect.DeepEqual(result.Dropped, want) {
		t.Errorf("dropped %v", result.Dropped)
	}
	if values := result.Target.Syscall("call$b").Args[0].Type.(*prog.FlagsType).Values; !reflect.DeepEqual(values,
		[]uint64{1}) {
		t.Errorf("the set has %v", values)
	}
	if len(result.Unknown) != 2 || result.Unknown[1].Hint != "did you mean ONE?" {
		t.Errorf("unknown: %v", result.Unknown)
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	const clean = "define X 1\nresource r[int32]: ONE\ncall(a ptr[in, s]) r (timeout[TWO])\ns {\na string[\"#\"]\n} [packed]\n"
	mess := func(text string) string {
		return "\ufeff# note\r\n\r\n" + strings.NewReplacer("\n", "  # why\r\n\r\n\t", ", ", " ,\t").Replace(text)
	}
	want, err := compileText(clean, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	got, err := Compile([]Source{{"a.txt", mess(clean)}, {"a.txt.const", mess(testConsts)}}, "amd64")
	if err != nil || !reflect.DeepEqual(got.Target.Syscalls, want.Target.Syscalls) {
		t.Errorf("the result differs: %v", err)
	}
}

func TestConstFilesMustAgreeUnlessGenerated(t *testing.T) {
	compile := func(name string) (*Result, error) {
		return Compile([]Source{{name, "arches = amd64\nONE = 5"}, {"a.const", testConsts}}, "amd64")
	}
	if _, err := compile("b.const"); err == nil || !strings.Contains(err.Error(), "ONE is 1 here but 5 at b.const:2") {
		t.Errorf("got %v", err)
	}
	if result, err := compile("auto.txt.const"); err != nil || result.Target.Consts["ONE"] != 1 {
		t.Errorf("got %v", err)
	}
}

func TestExtractionKeepsOtherArchitectures(t *testing.T) {
	got, err := FormatConsts(Source{"a.const", testConsts}, "amd64", []string{"NEW", "ONE", "TWO"},
		map[string]uint64{"NEW": 9, "TWO": 4})
	if want := "arches = 386, amd64\nNEW = 9, 386:???\nONE = amd64:???, 386:1\nTWO = 4, 386:3\n"; err != nil ||
		!strings.HasSuffix(got, want) {
		t.Errorf("%v\n%s", err, got)
	}
}

func FuzzCompile(f *testing.F) {
	features, err := os.ReadFile("../prog/testdata/features.txt")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(features), testConsts)
	f.Fuzz(func(t *testing.T, text, consts string) {
		result, err := Compile([]Source{{"a.txt", text}, {"a.txt.const", consts}}, "amd64")
		if (result == nil) == (err == nil) ||
			err != nil && !strings.HasPrefix(err.Error(), "a.txt") && !strings.HasPrefix(err.Error(), PreludeFile) {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
