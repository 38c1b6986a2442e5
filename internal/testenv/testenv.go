// Package testenv gives tests their descriptions, kernels and peer.
package testenv

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"longtail/descriptions"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

func must[T any](tb testing.TB, get func() (T, error)) T {
	tb.Helper()
	value, err := get()
	if err != nil {
		tb.Fatal(err)
	}
	return value
}

func compileOnce(arch string, read func() ([]syzlang.Source, error)) func() (*syzlang.Result, error) {
	return sync.OnceValues(func() (*syzlang.Result, error) {
		sources, err := read()
		if err != nil {
			return nil, err
		}
		return syzlang.Compile(sources, arch)
	})
}

var (
	builtin = map[string]func() (*syzlang.Result, error){
		"amd64": compileOnce("amd64", readBuiltin), "386": compileOnce("386", readBuiltin),
		"arm64": compileOnce("arm64", readBuiltin),
	}
	peer = compileOnce("amd64", func() ([]syzlang.Source, error) {
		return syzlang.ReadPath(os.Getenv("SYZKALLER_DIR"))
	})
)

// Builtin returns the built-in descriptions.
func Builtin(tb testing.TB) *syzlang.Result { return BuiltinFor(tb, "amd64") }

// BuiltinFor is Builtin for amd64, 386 or arm64.
func BuiltinFor(tb testing.TB, arch string) *syzlang.Result { return must(tb, builtin[arch]) }

func readBuiltin() ([]syzlang.Source, error) { return syzlang.ReadFS(descriptions.FS(), "linux") }

// SyzkallerDir returns a built checkout of syzkaller, or skips the test.
func SyzkallerDir(tb testing.TB) string {
	dir := os.Getenv("SYZKALLER_DIR")
	if dir == "" {
		tb.Skip("set SYZKALLER_DIR to a built checkout of syzkaller at 1e72964b0")
	}
	return dir
}

// SyzkallerTarget returns syzkaller's descriptions, or skips the test.
func SyzkallerTarget(tb testing.TB) *prog.Target {
	SyzkallerDir(tb)
	return must(tb, peer).Target
}

// Kernel returns the default kernel, with or without the planted bugs, and builds it if need be.
// Under -short it skips the test.
func Kernel(tb testing.TB, planted bool) *kernel.Built {
	if testing.Short() {
		tb.Skip("needs a guest kernel")
	}
	return must(tb, func() (*kernel.Built, error) {
		return kernel.Build(context.Background(), kernel.Options{PlantedBugs: planted})
	})
}

//go:embed debug.config
var debugConfig []byte

// DebugKernel returns the kernel of debug.config, which has lockdep, UBSAN and the ORC unwinder,
// and builds it if need be. Under -short it skips the test.
func DebugKernel(tb testing.TB) *kernel.Built {
	if testing.Short() {
		tb.Skip("needs a guest kernel")
	}
	fragment := filepath.Join(tb.TempDir(), "debug.config")
	return must(tb, func() (*kernel.Built, error) {
		if err := os.WriteFile(fragment, debugConfig, 0o644); err != nil {
			return nil, err
		}
		return kernel.Build(context.Background(), kernel.Options{Fragments: []string{fragment}})
	})
}

// Module builds the C files in dir for a kernel, and returns the path of the module.
func Module(tb testing.TB, built *kernel.Built, dir string) string {
	return must(tb, func() ([]string, error) { return built.BuildModule(tb.Context(), dir, tb.TempDir()) })[0]
}

// OtherKernel returns a kernel that takes too long to build for a test, or skips the test.
func OtherKernel(tb testing.TB, opts kernel.Options) *kernel.Built {
	built := kernel.Cached(opts)
	if built == nil || testing.Short() {
		tb.Skipf("needs a kernel from 'longtail kernel build' with %+v", opts)
	}
	return built
}

// Parse reads a program strictly.
func Parse(tb testing.TB, target *prog.Target, text string) *prog.Prog {
	tb.Helper()
	return must(tb, func() (*prog.Prog, error) { return target.Parse(text, prog.Strict) })
}
