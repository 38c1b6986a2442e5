package kernel

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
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
	// Linked is the module as a program of its own, linked against the kernel.
	Linked string
	// Code lists the sections of Linked that hold instructions.
	Code []elf.SectionHeader
}

// Modules are linked into a space that a direct call from the kernel's text can reach, and whose
// addresses differ from the kernel's in their low 28 bits, which are all that coverage keeps.
var moduleBase = map[string]uint64{"amd64": 0xffffffff8e000000, "arm64": 0xffff80007e000000}

const moduleSpace, maxModules = 32 << 20, 100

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
			return nil, fmt.Errorf(
				"%s: the modules are over the limit of %d MiB of code; build the largest into the kernel",
				m.Path, moduleSpace>>20)
		}
	}
	return modules, nil
}

func linkModule(ctx context.Context, image, path string, address uint64) (m Module, err error) {
	object, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	m.Name = moduleName(path)
	if m.Name == "" {
		return m, fmt.Errorf("%s is no kernel module; name an uncompressed .ko file", path)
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

// moduleName returns "" for a file that is no module.
func moduleName(path string) string {
	file, err := elf.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	var info []byte
	if section := file.Section(".modinfo"); section != nil {
		info, _ = section.Data()
	}
	for field := range strings.SplitSeq(string(info), "\x00") {
		if name, ok := strings.CutPrefix(field, "name="); ok && filepath.Base(name) == name {
			return name
		}
	}
	return ""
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
	object, _ := filepath.Abs(m.Path)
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
