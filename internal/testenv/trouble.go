package testenv

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

//go:embed testdata/trouble
var troubleSource embed.FS

// TroubleModule builds the module of testdata/trouble, which misbehaves on request.
func TroubleModule(tb testing.TB, built *kernel.Built) []kernel.Module {
	dir := tb.TempDir()
	if err := os.CopyFS(dir, troubleSource); err != nil {
		tb.Fatal(err)
	}
	object := Module(tb, built, filepath.Join(dir, "testdata", "trouble"))
	return must(tb, func() ([]kernel.Module, error) {
		return kernel.LinkModules(tb.Context(), built.Image, []string{object})
	})
}

// WriteTo returns the calls that write to a file.
func WriteTo(path, text string) string {
	return fmt.Sprintf("r9 = openat(0xffffffffffffff9c, &AUTO='%s\\x00', 1, 0)\nwrite(r9, &AUTO=\"%x\", AUTO)\n",
		path, text)
}

// Trouble returns the calls that ask the module for an action.
func Trouble(action string) string {
	return strings.ReplaceAll(WriteTo("/dev/trouble", action), "r9", "r8")
}

// Trusted reads a program that may name any file.
func Trusted(t *testing.T, text string) *prog.Prog {
	t.Helper()
	p, err := Builtin(t).Target.Parse(text, prog.Trusted)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// ErrnosOf words the answers of a result's calls.
func ErrnosOf(result *exec.Result) string {
	var words []string
	for _, call := range result.Calls {
		switch {
		case !call.Finished:
			words = append(words, "-")
		case call.Errno == 0:
			words = append(words, "ok")
		default:
			words = append(words, unix.ErrnoName(unix.Errno(call.Errno)))
		}
	}
	return strings.Join(words, " ")
}
