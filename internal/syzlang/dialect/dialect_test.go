package dialect

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"longtail/internal/diag"
	"longtail/internal/syzlang"
)

const sample = `include "base.txt"
const CREATE = 0o100 | 2   # trailing
define SIZE (PAGE_SIZE >> 8)
constset modes[4] = 0o644, 0o600
flagset how[2] = CREATE|LOADED, 0

type piece {
	at ptr[in; buffer[1:SIZE]]
	size len[at]
	mode const[modes]
	count fmt[dec, int8]
} [varlen, shiny, align[8]]

syscall open@12 -> fd(filename, flags[how], const[0o7])
write$x@3(fd fd, p ptr[in; array[piece; 1:2]], n len[p, int32]) int (no_generate)
syscall close@1(fd) void
`

const translated = `


modes = 420, 384
how = 578, 0

piece {
at ptr[in, array[int8, 1:SIZE]]
size len[at, intptr]
mode flags[modes, int32]
count int8
} [align[8]]

open(a0 ptr[in, filename], a1 flags[how, int16], a2 const[7, intptr]) fd
write$x(fd fd, p ptr[in, array[piece, 1:2]], n len[p, int32]) (no_generate)
close(a0 fd)
`

func translate(t *testing.T, text string) (*Translation, error) {
	dir := t.TempDir()
	for name, content := range map[string]string{
		"a.txt": text, "base.txt": "include \"a.txt\"\nresource fd[4] = -1, 0", "base_amd64.const": "LOADED = 0x200",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	sources, _ := syzlang.ReadPath(filepath.Join(dir, "a.txt"))
	return Translate(sources, map[string]uint64{"__NR_open": 2, "__NR_write": 1, "__NR_close": 3})
}

func TestTranslation(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n")} {
		got, err := translate(t, text)
		if err != nil {
			t.Fatal(err)
		}
		own := got.Sources[1].Text
		if !slices.Equal(strings.Fields(own), strings.Fields(translated)) ||
			strings.Count(own, "\n") != strings.Count(sample, "\n") {
			t.Error(own)
		}
		compiled, err := syzlang.Compile(got.Sources, "amd64")
		if err != nil || compiled.Target.Consts["SIZE"] != 16 || compiled.Target.Syscall("write$x").NR != 1 ||
			!slices.Equal(got.Calls, []string{"open", "write$x", "close"}) {
			t.Error(err, got.Calls)
		}
	}
}

func TestAnAliasOfABufferIsPassedByAddress(t *testing.T) {
	got, err := translate(t, "write(a outer, b word, c loop) int\ntype outer bytes\ntype bytes buffer[4:4] # note\n"+
		"type word int32\ntype loop loop\n")
	if err != nil || !strings.HasPrefix(got.Sources[0].Text, "write(a ptr[in, outer], b word, c loop)") {
		t.Errorf("%v %+v", err, got)
	}
}

func TestErrorsPointAtTheUsersLine(t *testing.T) {
	if _, err := translate(t, "\nconst A = B | 1"); err == nil ||
		!strings.Contains(err.Error(), "a.txt:2:1: unknown constant B") {
		t.Error(err)
	}
}

func TestSyzlangIsNotTakenForTheDialect(t *testing.T) {
	sources, err := syzlang.ReadPath("../../../descriptions/linux")
	if err != nil || Detect(sources) || !Detect([]syzlang.Source{{Name: "a.txt", Text: sample}}) {
		t.Error(err)
	}
}

func FuzzTranslate(f *testing.F) {
	f.Add(strings.Replace(sample, `include "base.txt"`, "resource fd[4] = -1\nconst LOADED = 1", 1))
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "include") {
			t.Skip("it would read any file")
		}
		got, err := Translate([]syzlang.Source{{Name: "a.txt", Text: text}}, nil)
		if err == nil && strings.Count(got.Sources[0].Text, "\n") != strings.Count(diag.Normalize(text), "\n") {
			t.Error("lines have moved")
		}
	})
}
