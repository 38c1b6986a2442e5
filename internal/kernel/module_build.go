package kernel

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"longtail/internal/diag"
)

// BuildOf returns the trees that an image was built from and in, which building a module needs.
func BuildOf(image string) (*Built, error) {
	dir := filepath.Dir(VmlinuxOf(image))
	// The cache keeps images apart from their objects, and a patched kernel has a link to its own.
	for _, objects := range []string{dir, filepath.Join(dir, objectsLink), filepath.Join(dir, "..", "objects")} {
		if !exists(filepath.Join(objects, "include/config/auto.conf")) {
			continue
		}
		objects, _ = filepath.EvalSymlinks(objects)
		objects, _ = filepath.Abs(objects)
		source, err := filepath.EvalSymlinks(filepath.Join(objects, sourceLink))
		if err != nil {
			source = objects
		}
		b := &Built{
			Image: image, Config: filepath.Join(objects, ".config"), Source: source, Objects: objects,
			arch: ArchOf(image),
		}
		// If it was built from a mirror, the link beside it leads to the tree itself.
		if tree, err := filepath.EvalSymlinks(filepath.Join(dir, sourceLink)); err == nil && tree != source {
			b.mirror = source
			b.Source, _ = filepath.Abs(tree)
		}
		return b, nil
	}
	return nil, fmt.Errorf(
		"a module is built against the kernel's build directory, and %s is in none; pass that directory to --kernel",
		image)
}

// BuildModule copies a driver's directory to out, builds it there, and returns its .ko files in the order of loading.
func (b *Built) BuildModule(ctx context.Context, dir, out string) (modules []string, err error) {
	config, err := readConfigFile(b.Config)
	if err != nil || config["MODULES"] != "y" {
		return nil, errors.Join(err, fmt.Errorf("%s cannot load modules; rebuild it with CONFIG_MODULES=y", b.Image))
	}
	b.llvm, err = llvmOf(config)
	if err == nil {
		out, err = filepath.Abs(out)
	}
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(out, " \t:#$%") {
		return nil, fmt.Errorf(
			"the kernel's build system cannot work in %q; use a --workdir without spaces or any of :#$%%", out)
	}
	if err := errors.Join(b.prepareForModules(ctx), copyModule(dir, out)); err != nil {
		return nil, err
	}
	out = ModuleRoot(out)
	// With M=, make writes only there.
	external := &Built{Source: b.Objects, arch: b.arch, recipe: b.recipe, log: filepath.Join(out, "build.log")}
	// Makefiles find their own headers by PWD.
	args := append([]string{"modules", "M=" + out, "PWD=" + out}, ownOptions(out, config)...)
	if err := external.make(ctx, nil, args...); err != nil {
		return nil, b.explainModule(ctx, config, err)
	}
	order, err := os.ReadFile(filepath.Join(out, "modules.order"))
	for _, line := range strings.Fields(string(order)) {
		if !filepath.IsAbs(line) {
			line = filepath.Join(out, line)
		}
		modules = append(modules, strings.TrimSuffix(line, filepath.Ext(line))+".ko")
	}
	if len(modules) == 0 {
		return nil, errors.Join(err,
			fmt.Errorf("%s builds no module; its Kbuild or Makefile needs a line such as 'obj-m := driver.o'", dir))
	}
	return modules, nil
}

var moduleRule = regexp.MustCompile(`(?m)^\s*obj-(?:m|\$[({](CONFIG_\w+)[)}])\s*[:+]?=`)

func moduleRules(dir string) [][]string {
	text, err := os.ReadFile(filepath.Join(dir, "Kbuild"))
	if err != nil {
		text, _ = os.ReadFile(filepath.Join(dir, "Makefile"))
	}
	return moduleRule.FindAllStringSubmatch(diag.Normalize(string(text)), -1)
}

// ModuleRoot returns the directory of a driver's rules for kbuild: its top or, in a project that has tools
// too, its one subdirectory with such rules.
func ModuleRoot(dir string) string {
	var found []string
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); moduleRules(path) != nil {
			found = append(found, path)
		}
	}
	if moduleRules(dir) == nil && len(found) == 1 {
		return found[0]
	}
	return dir
}

// ownOptions turns on the options by which a driver's rules build it as a part of a kernel.
func ownOptions(dir string, config Config) (variables []string) {
	for _, rule := range moduleRules(dir) {
		if value := config[strings.TrimPrefix(rule[1], "CONFIG_")]; rule[1] != "" && value != "y" {
			variables = append(variables, rule[1]+"=m")
		}
	}
	return variables
}

// prepareForModules writes only to longtail's own builds.
func (b *Built) prepareForModules(ctx context.Context) error {
	symbols, script := filepath.Join(b.Objects, "Module.symvers"), filepath.Join(b.Objects, "scripts/module.lds")
	if !exists(filepath.Join(b.Objects, configuredMark)) {
		if !exists(symbols) || !exists(script) {
			return fmt.Errorf("%s is not ready for building modules; run 'make modules' there", b.Objects)
		}
		return nil
	}
	unlock, err := lock(ctx, b.Objects, func(Progress) {})
	if err != nil {
		return err
	}
	defer unlock()
	if !exists(script) {
		err = b.make(ctx, nil, "modules_prepare")
	}
	// With no modules of its own, the kernel's exports are all that there are.
	if err == nil && !exists(symbols) {
		err = os.Symlink("vmlinux.symvers", symbols)
	}
	return err
}

// buildProduct matches what an earlier build in a driver's own directory has left.
var buildProduct = regexp.MustCompile(`^\.|\.(o|ko|mod|mod\.c)$|^(modules\.order|Module\.symvers)$`)

const maxModuleBytes = 256 << 20

func copyModule(dir, out string) error {
	if err := errors.Join(os.RemoveAll(out), os.MkdirAll(out, 0o755)); err != nil {
		return err
	}
	left := int64(maxModuleBytes)
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		from, to := filepath.Join(dir, name), filepath.Join(out, name)
		// A workdir is often made inside the driver's directory.
		if entry.IsDir() && (entry.Name()[0] == '.' ||
			exists(filepath.Join(from, "lock")) && exists(filepath.Join(from, ModulePrefix))) {
			return fs.SkipDir
		} else if entry.IsDir() {
			return os.Mkdir(to, 0o755)
		}
		info, err := os.Stat(from)
		if err != nil || !info.Mode().IsRegular() || buildProduct.MatchString(entry.Name()) {
			return nil
		}
		left -= info.Size()
		if left < 0 {
			return fmt.Errorf("it is over the limit of %d MiB; name the driver's own directory", maxModuleBytes>>20)
		}
		return copyFile(from, to, info, makefileCleaner(entry.Name()))
	})
	if err != nil {
		return fmt.Errorf("copying %s: %w", dir, err)
	}
	return ensureKbuild(dir, out)
}

// ensureKbuild makes one module of all C files, if the directory does not say what to make of them.
func ensureKbuild(dir, out string) error {
	if exists(filepath.Join(out, "Kbuild")) || exists(filepath.Join(out, "Makefile")) || ModuleRoot(out) != out {
		return nil
	}
	sources, _ := fs.Glob(os.DirFS(out), "*.c")
	objects := strings.ReplaceAll(strings.Join(sources, " ")+" ", ".c ", ".o ")
	if len(sources) == 0 || !regexp.MustCompile(`^([\w-]+\.o ){`+fmt.Sprint(len(sources))+`}$`).MatchString(objects) {
		return fmt.Errorf(
			"%s has no Kbuild or Makefile, nor only C files with plain names; name the directory of a driver's source",
			dir)
	}
	text := "obj-m := " + objects + "\n"
	if len(sources) > 1 {
		text = "obj-m := driver_under_test.o\ndriver_under_test-y := " + objects + "\n"
	}
	return os.WriteFile(filepath.Join(out, "Kbuild"), []byte(text), 0o644)
}

// makefileCleaner returns what undoes an editor's byte order mark and line ends, which make takes for parts of names.
func makefileCleaner(name string) *strings.Replacer {
	if name != "Kbuild" && name != "Makefile" {
		return nil
	}
	return strings.NewReplacer("\ufeff", "", "\r\n", "\n")
}

// copyFile keeps a file's mode and time, which make goes by. Edit may be nil.
func copyFile(from, to string, info fs.FileInfo, edit *strings.Replacer) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if edit != nil {
		data = []byte(edit.Replace(string(data)))
	}
	return errors.Join(os.WriteFile(to, data, info.Mode().Perm()), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
