package native

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"

	"longtail/executor"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
)

// compilerFlags returns the flags that the executor is built with.
func compilerFlags(arch string) []string {
	flags := []string{
		"-O2", "-static", "-s", "-std=gnu11", "-D_GNU_SOURCE", "-Wall", "-Wextra",
		// Threads share one thread-local block, and leave signal handlers by a jump.
		"-fno-stack-protector", "-fcf-protection=none",
	}
	if arch == CompatArch {
		flags = append(flags, "-DCOMPAT")
	}
	return flags
}

func findCompiler(arch, purpose string) (string, error) {
	tools := hostdeps.ToolchainFor(arch)
	return tools.GCC.Name, hostdeps.Require(purpose, tools.GCC, tools.CLibrary)
}

func executorSource() map[string]string {
	source := executor.Source()
	source["host.h"] = hostHeader()
	return source
}

func writeSource(dir string, source map[string]string) (err error) {
	for name, text := range source {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

// buildExecutor compiles the embedded source, or finds the result in the cache.
func buildExecutor(ctx context.Context, arch string, flags []string) ([]byte, error) {
	source := executorSource()
	names := slices.Sorted(maps.Keys(source))
	hash := sha256.New()
	fmt.Fprintln(hash, hostdeps.ToolchainFor(arch).Prefix, flags, source)
	cache, err := hostdeps.CacheDir("executor")
	if err != nil {
		return nil, err
	}
	cached := filepath.Join(cache, fmt.Sprintf("init-%x", hash.Sum(nil)[:8]))
	if binary, err := os.ReadFile(cached); err == nil {
		return binary, nil
	}
	gcc, err := findCompiler(arch, "building the guest's executor")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(cache, "build")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := writeSource(dir, source); err != nil {
		return nil, err
	}
	units := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".c") })
	cmd := exec.CommandContext(ctx, gcc, append(append(units, flags...), "-pthread", "-o", "init")...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return nil, errors.Join(ctx.Err(),
			fmt.Errorf("building the guest's executor, which needs a static C library: %w\n%s",
				err, strings.TrimSpace(string(output))))
	}
	// It is never run on this machine, so it is not kept executable.
	built := filepath.Join(dir, "init")
	if err := errors.Join(os.Chmod(built, 0o644), os.Rename(built, cached)); err != nil {
		return nil, err
	}
	return os.ReadFile(cached)
}

// Initramfs returns the archive that guests boot: the executor as /init, and the modules that it loads.
// Given syzkaller's executor, /init only prepares the guest and starts that.
func Initramfs(ctx context.Context, arch string, stockExecutor []byte, modules ...kernel.Module) ([]byte, error) {
	binary, err := buildExecutor(ctx, arch, compilerFlags(arch))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"init": binary, "longtail-guest": nil}
	if stockExecutor != nil {
		files["syz-executor"] = stockExecutor
	}
	for i, m := range modules {
		name := fmt.Sprintf("module-%02d-%s", i, m.Name)
		if m.Optional {
			name = fmt.Sprintf("module-%02d+%s", i, m.Name)
		}
		files[name], err = m.Stripped(ctx, arch)
		if err != nil {
			return nil, err
		}
	}
	return Pack(files)
}

// Pack returns an archive of executable files, by their paths. Each lies at the top, or in a directory there.
func Pack(files map[string][]byte) (_ []byte, err error) {
	var packed bytes.Buffer
	w := cpio.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if dir := filepath.Dir(name); dir != "." {
			err = errors.Join(err, w.WriteHeader(&cpio.Header{Name: dir, Mode: cpio.TypeDir | 0o755}))
		}
		header := &cpio.Header{Name: name, Mode: cpio.TypeReg | 0o755, Size: int64(len(files[name]))}
		err = errors.Join(err, w.WriteHeader(header))
		_, writeErr := w.Write(files[name])
		err = errors.Join(err, writeErr)
	}
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}
