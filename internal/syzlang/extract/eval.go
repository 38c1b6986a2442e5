// Package extract asks the C compiler for the values of constants in the kernel's headers. It
// reads them from the object file, so nothing is run.
package extract

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
	"longtail/internal/syzlang"
)

// Tree is a kernel's source, and the directory where it was built: the same or another.
type Tree struct {
	Source, Objects string
	// Arch is "arm64", "386" or, with any other value, amd64.
	Arch string
}

// Constants returns the values of the names that a description file needs. Those that the headers
// do not define are left out.
func (t Tree) Constants(ctx context.Context, needs syzlang.Needs) (map[string]uint64, error) {
	return t.Eval(ctx, needs, needs.Names)
}

// Eval returns the values of the constant C expressions that compile, given a file's headers.
func (t Tree) Eval(ctx context.Context, needs syzlang.Needs, expressions []string) (map[string]uint64, error) {
	gcc := hostdeps.ToolchainFor(t.Arch).GCC
	if err := hostdeps.Require("extracting constants", gcc); err != nil {
		return nil, err
	}
	if _, err := os.Stat(filepath.Join(t.Objects, "include/generated/asm-offsets.h")); err != nil {
		return nil, fmt.Errorf("%s has no generated headers; build the kernel there, or run 'make prepare'", t.Objects)
	}
	dir, err := os.MkdirTemp("", "longtail-extract")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	object := filepath.Join(dir, "values.o")
	for remaining := slices.Clone(expressions); len(remaining) > 0; {
		cmd := exec.CommandContext(ctx, gcc.Name, append(t.flags(needs), "-c", "-o", object, "-x", "c", "-")...)
		cmd.Stdin, cmd.Env = strings.NewReader(source(needs, remaining)), append(os.Environ(), "LC_ALL=C")
		complaints, err := cmd.CombinedOutput()
		if err == nil {
			return readValues(object, remaining)
		}
		failed := failedLine.FindAllSubmatch(complaints, -1)
		if len(failed) == 0 {
			return nil, fmt.Errorf(
				"%s: its headers do not compile (%w); check its include lines and their order:\n    %s",
				needs.File, err, anyError.Find(complaints))
		}
		for _, match := range failed {
			if line, _ := strconv.Atoi(string(match[1])); line >= 1 && line <= len(remaining) {
				remaining[line-1] = ""
			}
		}
		before := len(remaining)
		remaining = slices.DeleteFunc(remaining, func(e string) bool { return e == "" })
		if len(remaining) == before {
			return nil, fmt.Errorf("%s: a define is no C expression; check its brackets", needs.File)
		}
	}
	return map[string]uint64{}, nil
}

// Each expression has a line of its own in a file named "values", so errors say which one failed.
var (
	failedLine = regexp.MustCompile(`(?m)^values:(\d+):\d+: error:`)
	anyError   = regexp.MustCompile(`(?m)^.*error:.*$`)
)

func source(needs syzlang.Needs, expressions []string) string {
	var b strings.Builder
	for _, header := range append([]string{
		"linux/compiler_types.h", "linux/kconfig.h", "linux/types.h", "asm/unistd.h",
	}, needs.Includes...) {
		fmt.Fprintf(&b, "#include <%s>\n", header)
	}
	// The 32-bit call of that name takes its arguments in memory.
	b.WriteString("#ifdef __i386__\n#undef __NR_mmap\n#define __NR_mmap __NR_mmap2\n#endif\n")
	for _, define := range needs.Defines {
		fmt.Fprintf(&b, "#ifndef %s\n#define %[1]s (%s)\n#endif\n", define.Name, define.Value)
	}
	b.WriteString("#line 1 \"values\"\n")
	for i, expression := range expressions {
		fmt.Fprintf(&b, "const unsigned long long longtail_%d __attribute__((section(\"longtail\"))) = (%s);\n",
			i, expression)
	}
	return b.String()
}

func (t Tree) flags(needs syzlang.Needs) []string {
	flags := []string{
		"-nostdinc", "-w", "-O2", "-fno-toplevel-reorder", "-ftrack-macro-expansion=0", "-std=gnu11", "-D__KERNEL__",
		// Newer kernels embed one struct in another by its tag alone.
		"-fms-extensions",
		`-DKBUILD_MODNAME="longtail"`,
	}
	own := "arch/x86/include"
	if t.Arch == "arm64" {
		// Its makefile passes this to every file of a kernel with generic KASAN.
		own = "arch/arm64/include"
		flags = append(flags, "-DKASAN_SHADOW_SCALE_SHIFT=3")
	}
	if t.Arch == "386" {
		flags = append(flags, "-m32")
	}
	for _, dir := range []string{own, "include", own + "/uapi", "include/uapi"} {
		generated := strings.Replace(dir, "include", "include/generated", 1)
		flags = append(flags, "-I"+filepath.Join(t.Source, dir), "-I"+filepath.Join(t.Objects, generated))
	}
	for _, dir := range append([]string{"."}, needs.IncDirs...) {
		flags = append(flags, "-I"+filepath.Join(t.Source, dir))
	}
	return append(flags, "-I"+filepath.Join(t.Objects, "include"))
}

func readValues(object string, expressions []string) (map[string]uint64, error) {
	file, err := elf.Open(object)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data []byte
	if section := file.Section("longtail"); section != nil {
		data, err = section.Data()
	}
	if err != nil || len(data) != 8*len(expressions) {
		return nil, errors.Join(errors.New("the compiler's output does not hold one value for each constant"), err)
	}
	values := make(map[string]uint64, len(expressions))
	for i, expression := range expressions {
		values[expression] = file.ByteOrder.Uint64(data[8*i:])
	}
	return values, nil
}
