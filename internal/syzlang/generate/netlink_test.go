package generate

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/generate/netlink"
)

func TestSpecificationBecomesRequests(t *testing.T) {
	generated, _ := compiled(t, "testdata/sample.yaml")
	holds(t, generated.Descriptions[0],
		`syz_genetlink_get_family_id(name ptr[in, string["sample"]], fd sock) family`,
		"flags const[0x5, int16] seq const[0, int32] pid const[0, int32] cmd const[4, int8] version const[3, int8]",
		"flags const[0x301, int16] seq const[0, int32] pid const[0, int32] cmd const[4, int8]",
		"cmd const[5, int8]",
		"fixed_header aligned[head] id nlattr[0x1, int8[3:8]]", "port int16be",
		"mode array[nlattr[0x5, flags[mode, int32]], 0:1]", "mode = 0x2, 0x7, 0x8", "mode_2 = 0x4, 0x80, 0x100",
		"key array[nlattr[0x7, array[int8, 7]], 0:1]",
		"child array[nlattr[0x8008, part], 0:4]", "child array[nlattr[0x8008, array[part]], 0:4]")
	if d := generated.Descriptions[0]; d.Calls != 6 || len(generated.Notes) > 0 {
		t.Errorf("%d calls, and notes %q", d.Calls, generated.Notes)
	}
}

func TestLineEndsAndByteOrderMarkDoNotMatter(t *testing.T) {
	text, err := os.ReadFile("testdata/sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	plain, _ := compiled(t, "testdata/sample.yaml")
	other, _ := compiled(t, write(t, "sample.yaml", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")))
	if plain.Descriptions[0].Text != other.Descriptions[0].Text {
		t.Error(other.Descriptions[0].Text.Text)
	}
}

func TestEverySpecificationOfTheKernelIsUsable(t *testing.T) {
	dir := filepath.Join(defaultTree(t).Source, "Documentation/netlink/specs")
	specs, _ := filepath.Glob(dir + "/*.yaml")
	generated, result := compiled(t, dir)
	if len(generated.Descriptions) != len(specs) || len(specs) < 19 {
		t.Fatalf("%d descriptions of %d specifications", len(generated.Descriptions), len(specs))
	}
	withBuiltin(t, generated)
	usable(t, result.Target)
}

// usable checks that each generated call can be reached, and gives programs that read back.
func usable(t *testing.T, target *prog.Target) {
	var calls []*prog.Syscall
	for _, call := range target.Syscalls {
		if call.Attrs.Automatic {
			calls = append(calls, call)
		}
	}
	if _, reasons := target.Reachable(calls); len(reasons) > 0 {
		t.Fatal(reasons)
	}
	generator, err := prog.NewGenerator(target, calls, nil)
	if err != nil {
		t.Fatal(err)
	}
	rnd := rand.New(rand.NewPCG(1, 2))
	for _, call := range calls {
		text := generator.Generate(rnd, call, 1).Text()
		if _, err := target.Parse(text, prog.Strict); err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
}

func TestDamagedSpecificationCompilesOrIsRefused(t *testing.T) {
	text, err := os.ReadFile("testdata/sample.yaml")
	if err != nil {
		t.Fatal(err)
	}
	words, rnd := regexp.MustCompile(`[\w-]*\w`).FindAllString(string(text), -1), rand.New(rand.NewPCG(1, 2))
	words = append(words, "-1", "0", "70000", "~", "s8", "uint", "pad", "string", "flag", "indexed-array", "bitfield32",
		"max-len", "len", "struct")
	for range 1000 {
		damaged := regexp.MustCompile(`[\w-]*\w`).ReplaceAllStringFunc(string(text), func(word string) string {
			if rnd.IntN(50) == 0 {
				return words[rnd.IntN(len(words))]
			}
			return word
		})
		if file, err := netlink.Describe("sample.yaml", damaged, netlink.Options{}); err == nil {
			compile(t, []syzlang.Source{
				{Name: "a.txt", Text: file.Text()}, {Name: "a.txt.const", Text: callNumbers(file.Syscalls)},
			})
		} else if !strings.HasPrefix(err.Error(), "sample.yaml:") {
			t.Errorf("%v has no place", err)
		}
	}
}

func TestADirectoryMayHoldEventsAndChecksMayNameConstantsAsCDoes(t *testing.T) {
	requests := write(t, "door.yaml", `name: door
definitions: [{name: key-size, name-prefix: dr-, type: const, value: 24}, {name: tag-size, type: const, value: 5}]
attribute-sets:
  - name: s
    attributes:
      - {name: key, type: binary, checks: {exact-len: dr-key-size}}
      - {name: tag, type: binary, checks: {exact-len: door-tag-size}}
operations: {list: [{name: open, attribute-set: s, do: {request: {attributes: [key, tag]}}}]}
`)
	dir := filepath.Dir(requests)
	events := "name: bell\nattribute-sets: [{name: s, attributes: []}]\noperations: {list: [{name: rung, event: {}}]}\n"
	if err := os.WriteFile(filepath.Join(dir, "bell.yaml"), []byte(events), 0o644); err != nil {
		t.Fatal(err)
	}
	generated, _ := compiled(t, dir)
	holds(t, generated.Descriptions[0], "array[int8, 24]", "array[int8, 5]")
	if len(generated.Notes) != 1 || !strings.Contains(generated.Notes[0], "bell.yaml") {
		t.Error(generated.Notes)
	}
}
