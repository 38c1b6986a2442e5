package generate

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"longtail/descriptions"
	"longtail/internal/syzlang"
	"longtail/internal/syzlang/extract"
	"longtail/internal/testenv"
)

func defaultTree(t *testing.T) extract.Tree {
	built := testenv.Kernel(t, false)
	return extract.Tree{Source: built.Source, Objects: built.Objects}
}

func from(t *testing.T, options Options, paths ...string) (*Result, error) {
	options.Tree = func() (extract.Tree, error) { return defaultTree(t), nil }
	return From(t.Context(), paths, options)
}

// compiled generates descriptions, and compiles them alone.
func compiled(t *testing.T, paths ...string) (*Result, *syzlang.Result) {
	t.Helper()
	generated, err := from(t, Options{}, paths...)
	if err != nil {
		t.Fatal(err)
	}
	return generated, compile(t, generated.Sources())
}

func compile(t *testing.T, sources []syzlang.Source) *syzlang.Result {
	t.Helper()
	result, err := syzlang.Compile(sources, "amd64")
	if err != nil || len(result.Dropped) > 0 || len(result.Unknown) > 0 {
		t.Fatal(err, result)
	}
	return result
}

func withBuiltin(t *testing.T, generated *Result) *syzlang.Result {
	t.Helper()
	builtin, err := syzlang.ReadFS(descriptions.FS(), "linux")
	if err != nil {
		t.Fatal(err)
	}
	return compile(t, append(builtin, generated.Sources()...))
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// holds compares without regard to spacing, or to the file's name in the names of types.
func holds(t *testing.T, d Description, wants ...string) {
	t.Helper()
	suffix := "$" + strings.TrimSuffix(d.Text.Name, ".txt")
	text := strings.ReplaceAll(strings.Join(strings.Fields(d.Text.Text), " "), suffix, "")
	if missing := slices.DeleteFunc(wants, func(want string) bool {
		return strings.Contains(text, want)
	}); len(missing) > 0 {
		t.Errorf("no %q in\n%s", missing, d.Text.Text)
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	const operations = "operations: {list: [{name: get, attribute-set: s, do: {request: {attributes: [a]}}}]}\n"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	macros := "#define M0 1 + 1\n"
	for _, n := range []string{"01", "12", "23", "34", "45", "56", "67", "78", "89"} {
		bomb += "a" + n[1:] + ": &a" + n[1:] + " [" + strings.Repeat("*a"+n[:1]+", ", 9) + "]\n"
		macros += "#define M" + n[1:] + strings.Repeat(" M"+n[:1], 20) + "\n"
	}
	for _, c := range []struct{ name, text, want string }{
		{"a.txt", "", "no known kind"},
		{"empty.yaml", "", "empty.yaml:1:1: this is no netlink specification"},
		{"huge.yaml", strings.Repeat("#", MaxInputSize+1), "over the limit"},
		{"syntax.yaml", "name: x\ndoc: y\n  z: 1\n", "syntax.yaml:3:"},
		{"shape.yaml", "name: x\noperations: 5\n", "shape.yaml:2:1: the int `5` does not fit here"},
		{"deep.yaml", "name: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "nests more than"},
		{"deeper.yaml", strings.Repeat("[", 1<<20), "depth"},
		{"loop.yaml", "name: &a [*a]\n", "nests more than"},
		{"bomb.yaml", bomb, "expands to more than"},
		{"protocol.yaml", "name: x\nprotocol: smtp\n" + operations, "protocol.yaml:2:11: unknown protocol"},
		{"raw.yaml", "name: x\nprotocol: netlink-raw\n" + operations, "needs a protonum"},
		{
			"id.yaml", "name: x\nattribute-sets: [{name: s, attributes: [{name: a, type: u8, value: 70000}]}]\n" +
				operations, "id.yaml:2:68: 70000 is out of range",
		},
		{"self.yaml", "name: x\ndefinitions: [{name: d, members: [{name: m, type: binary, struct: d}]}]\n" +
			"attribute-sets: [{name: s, attributes: [{name: a, type: binary, struct: d}]}]\n" + operations,
			"contains itself"},
		{"deep.h", strings.Repeat("(", 1<<20), "nests brackets"},
		{"none.h", "#define A 1\n", "has no ioctl commands"},
		{"broken.c", "#include <linux/ioctl.h>\n#define A _IO(1, 2)\nint x = ;\n", "broken.c:3:9: error"},
		{
			"large.h", "struct s { char c[1 << 30]; };\nstruct t { struct s s; };\n#define A _IOW(1, 2, struct t *)\n",
			"larger than",
		},
		{"undeclared.h", "#define A _IOW(1, 2, struct t)\n", "In A: invalid application of 'sizeof'"},
		{
			"tangled.c", "long a_ioctl(int cmd, long arg) { switch (cmd) {" + strings.Repeat("case A: ", 5000) +
				strings.Repeat("x++;", 5000) + "} }", "too large to follow",
		},
		{"bomb.h", macros + "int x = M9;\n", "bomb.h"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if _, err := from(t, Options{}, write(t, c.name, c.text)); err == nil ||
				!strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.500v, want %q", err, c.want)
			}
		})
	}
}

func TestInputCannotBreakOut(t *testing.T) {
	const evil = `"x\"]])\nreboot$evil()\n#` + "`" + `"`
	spec := strings.ReplaceAll(`name: EVIL
definitions: [{name: EVIL, type: enum, entries: [EVIL]}]
sub-messages: [{name: EVIL, formats: [{value: EVIL, attribute-set: EVIL}]}]
attribute-sets:
  - name: EVIL
    attributes:
      - {name: EVIL, type: u8, enum: EVIL}
      - {name: parent, type: string}
      - {name: "1", type: sub-message, sub-message: EVIL, selector: parent}
operations: {list: [{name: EVIL, attribute-set: EVIL, do: {request: {attributes: [EVIL, "1"]}}}]}
`, "EVIL", evil)
	paths := []string{write(t, "a\nreboot$name()\n.yaml", spec)}
	if !testing.Short() {
		paths = append(paths,
			write(t, "a b$(x).c",
				"#include <linux/miscdevice.h>\n#define A$B _IO(1, 1)\n#define C _IO(1, 2)\nstruct miscdevice m = { .name = "+evil+" };\n"))
	}
	generated, result := compiled(t, paths...)
	for _, call := range result.Target.Syscalls {
		if call.File != syzlang.PreludeFile && !call.Attrs.Automatic || call.CallName == "reboot" {
			t.Errorf("the input declared %s", call.Name)
		}
	}
	for _, d := range generated.Descriptions {
		holds(t, d, "string[`")
		if strings.ContainsAny(d.Text.Name, "/\n") {
			t.Errorf("a file is named %q", d.Text.Name)
		}
	}
}

func TestCallNumbersAreTheBuiltinOnes(t *testing.T) {
	builtin := testenv.Builtin(t).Target.Consts
	for name, numbers := range syscallNumbers {
		if want, ok := builtin["__NR_"+name]; !ok || want != uint64(numbers[0]) {
			t.Errorf("%s is %d, not %d", name, want, numbers[0])
		}
	}
}
