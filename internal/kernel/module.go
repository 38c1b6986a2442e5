package kernel

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"longtail/internal/hostdeps"
)

// Module is a loadable module. Wherever a guest loads it, its code is known by the addresses of Linked.
type Module struct {
	// Name is the one that the kernel gives it.
	Name, Path string
	// Object is Path or, if that is compressed, its content in the cache.
	Object string
	// Optional is set if a guest may boot without it.
	Optional bool
	// Linked is the module as a program of its own, linked against the kernel.
	Linked string
	// Code lists the sections of Linked that hold instructions.
	Code []elf.SectionHeader
}

// Modules are linked into a space that a direct call from the kernel's text can reach, and whose
// addresses differ from the kernel's in their low 28 bits, which are all that coverage keeps.
var moduleBase = map[string]uint64{"amd64": 0xffffffff8e000000, "arm64": 0xffff80007e000000}

const moduleSpace, maxModules = 32 << 20, 100

var errNoModuleSpace = fmt.Errorf(
	"the modules are over the limit of %d MiB of code; build the largest into the kernel", moduleSpace>>20)

// LinkModules gives .ko files their addresses, which depend only on the files and their order.
func LinkModules(ctx context.Context, image string, paths []string) (modules []Module, err error) {
	if len(paths) > maxModules {
		return nil, fmt.Errorf("%d modules are over the limit of %d", len(paths), maxModules)
	}
	base := moduleBase[ArchOf(image)]
	for next, i := base, 0; i < len(paths); i++ {
		m, err := linkModule(ctx, image, paths[i], next)
		if err != nil {
			return nil, err
		}
		for _, section := range m.Code {
			next = max(next, (section.Addr+section.Size)|0xffff+1)
		}
		modules = append(modules, m)
		if next-base > moduleSpace {
			return modules[:i], fmt.Errorf("%s: %w", m.Path, errNoModuleSpace)
		}
	}
	return modules, nil
}

func linkModule(ctx context.Context, image, path string, address uint64) (m Module, err error) {
	m.Object, err = Uncompressed(ctx, path)
	if err != nil {
		return m, err
	}
	object, err := os.ReadFile(m.Object)
	if err != nil {
		return m, err
	}
	m.Name = moduleInfo(m.Object)["name"]
	if m.Name == "" || filepath.Base(m.Name) != m.Name {
		return m, fmt.Errorf("%s is no kernel module; name a .ko file, which may be compressed", path)
	}
	cache, err := hostdeps.CacheDir("modules")
	if err != nil {
		return m, err
	}
	vmlinux := VmlinuxOf(image)
	var built any
	if info, err := os.Stat(vmlinux); err == nil {
		built = info.ModTime()
	}
	m.Path, m.Linked = path, filepath.Join(cache, m.Name+"-"+digest(string(object), address, vmlinux, built))
	if !exists(m.Linked) {
		if err := link(ctx, ArchOf(image), vmlinux, m, address); err != nil {
			return m, err
		}
	}
	linked, err := elf.Open(m.Linked)
	if err != nil {
		return m, err
	}
	defer linked.Close()
	for _, section := range linked.Sections {
		if section.Flags&elf.SHF_EXECINSTR != 0 {
			m.Code = append(m.Code, section.SectionHeader)
		}
	}
	return m, nil
}

// moduleInfo returns the fields that modinfo shows, or none for a file that is no module.
func moduleInfo(path string) map[string]string {
	fields := map[string]string{}
	file, err := elf.Open(path)
	if err != nil {
		return fields
	}
	defer file.Close()
	var info []byte
	if section := file.Section(".modinfo"); section != nil {
		info, _ = section.Data()
	}
	for field := range strings.SplitSeq(string(info), "\x00") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	return fields
}

// Stripped returns the module without its debug information, which is most of it and which no guest needs.
func (m Module) Stripped(ctx context.Context, arch string) ([]byte, error) {
	object, err := os.ReadFile(m.Object)
	// The kernel may insist on a signature, which covers all of the file.
	if err != nil || bytes.HasSuffix(object, []byte("~Module signature appended~\n")) {
		return object, err
	}
	path := m.Linked + ".stripped"
	if !exists(path) {
		partial, objcopy := fmt.Sprint(path, os.Getpid(), rand.Int()), hostdeps.ToolchainFor(arch).Prefix+"objcopy"
		whole, _ := filepath.Abs(m.Object)
		if output, err := exec.CommandContext(ctx, objcopy, "--strip-debug", whole, partial).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("stripping %s: %w\n%s", m.Path, err, lastLines(string(output)))
		}
		if err := os.Rename(partial, path); err != nil {
			return nil, err
		}
	}
	return os.ReadFile(path)
}

func link(ctx context.Context, arch, vmlinux string, m Module, address uint64) error {
	dir, err := os.MkdirTemp(filepath.Dir(m.Linked), "link")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Sections that a script leaves out keep their names, and those with code follow .text.
	script, out := filepath.Join(dir, "script"), filepath.Join(dir, "out")
	if err := os.WriteFile(script, fmt.Appendf(nil, "SECTIONS { .text %#x : { *(.text) } }", address),
		0o644); err != nil {
		return err
	}
	object, _ := filepath.Abs(m.Object)
	args := []string{
		"-T", script, "-o", out, "--entry=0", "--unresolved-symbols=ignore-all", "--allow-multiple-definition",
		"--noinhibit-exec", object,
	}
	if kernel, err := elf.Open(vmlinux); err == nil {
		kernel.Close()
		args = append(args, "--just-symbols="+vmlinux)
	}
	if output, err := exec.CommandContext(ctx, hostdeps.ToolchainFor(arch).Prefix+"ld",
		args...).CombinedOutput(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("linking %s, which must be built for %s: %w\n%s",
			m.Path, arch, err, lastLines(string(output))))
	}
	return errors.Join(os.Chmod(out, 0o644), os.Rename(out, m.Linked))
}
