package dialect

import (
	"slices"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

func compile(t *testing.T, text string) (*prog.Target, error) {
	t.Helper()
	got, err := translate(t, text)
	if err != nil {
		return nil, err
	}
	compiled, err := syzlang.CompileWithTails(got.Sources, "amd64")
	if err != nil {
		return nil, err
	}
	return compiled.Target, nil
}

// pointee returns what the first argument of write points to.
func pointee(t *testing.T, text string) prog.Type {
	t.Helper()
	target, err := compile(t, text)
	if err != nil {
		t.Fatal(err)
	}
	return target.Syscall("write").Args[0].Type.(*prog.PtrType).Elem
}

func offsets(t prog.Type) (all []uint64) {
	for _, f := range t.(*prog.StructType).Fields {
		all = append(all, f.Offset)
	}
	return all
}

const twoTails = "write(p ptr[in, s])\n" +
	"s {\n\ta int8\n\tb int32\n\tc int8\n\td array[int8, 1:3]\n\te array[int16, 1:2]\n}\n"

func TestAStructMayEndInSeveralTailsAndKeepsItsPadding(t *testing.T) {
	if got := offsets(pointee(t, twoTails)); !slices.Equal(got, []uint64{0, 4, 8, 9, 9}) {
		t.Error(got)
	}
	_, inDialect := compile(t, strings.Replace(twoTails, "}", "\tf int8\n}", 1))
	_, inSyzlang := syzlang.Compile([]syzlang.Source{
		{Name: "a.txt", Text: twoTails}, {Name: "a.const", Text: "arches = amd64\n__NR_write = 1\n"},
	}, "amd64")
	for _, err := range []error{inDialect, inSyzlang} {
		if err == nil || !strings.Contains(err.Error(), "others follow it") {
			t.Error(err)
		}
	}
}

func TestSetsHaveTheirSizes(t *testing.T) {
	s := pointee(t, "write(p ptr[in, s])\nplain = 1, 2\n"+
		"s {\n\ta flags[plain]\n\tb const[2; 5, 1|8]\n\tc flags[1; 3]\n}\n")
	if got := offsets(s); !slices.Equal(got, []uint64{0, 4, 6}) || s.Common().Size != 8 {
		t.Error(got, s.Common().Size)
	}
}

func TestAGlobWithNoWildcardNeedsNoMatch(t *testing.T) {
	target, err := compile(t, `open(p ptr[in, glob["/sys"]])`+"\n"+`write(p glob["/dev"])`+"\n"+
		`close(p glob["/dev/*"])`)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int{"open": 0, "write": 0, "close": 1} {
		if got := target.Globs(target.Syscall(name)); len(got) != want {
			t.Error(name, got)
		}
	}
	if _, err := target.Parse(`open(&AUTO=@named='/sys\x00')`, prog.Strict); err != nil {
		t.Error(err)
	}
}

func TestBytesBehindAPointer(t *testing.T) {
	for text, values := range map[string]int{`write(p ptr[in, buffer[in]])`: 0, `write(p string["a", "bc", 8])`: 2} {
		if got, ok := pointee(t, text).(*prog.BufferType); !ok || len(got.Values) != values {
			t.Errorf("%s: %+v", text, got)
		}
	}
}

func TestRarerForms(t *testing.T) {
	for text, want := range map[string]string{
		"write(a const[LATE|1])\nconst LATE = 4":                   "write(0x5)",
		"write(a const[1_000], b const[010|0])":                    "write(0x3e8, 0xa)",
		"write(a array[const[1, int16], 0o2:0o2])":                 `write(&(0x7f0000000000)='\x01\x00\x01\x00')`,
		"define ODD sizeof(struct odd)\nwrite@0x1f()":              "write()",
		"incdir \"include\"\ninclude \"<a.h>\"\nwrite()":           "write()",
		"write(a fd) (no_generate) (timeout[5])\ninclude base.txt": "write(0xffffffffffffffff)",
	} {
		target, err := compile(t, text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
		} else if got := target.DefaultProg(target.Syscall("write")).Text(); got != want+"\n" {
			t.Errorf("%s: %s", text, got)
		}
	}
}

func TestAnIncludedFileGoesFirst(t *testing.T) {
	got, err := translate(t, "write(a const[LOADED|1])\ns {\n\tinclude int8\n}\ninclude \"base.txt\"")
	if err != nil || !strings.HasPrefix(got.Sources[1].Text, "write(a const[513, intptr])") ||
		!strings.Contains(got.Sources[1].Text, "include int8") {
		t.Errorf("%v %+v", err, got)
	}
}
