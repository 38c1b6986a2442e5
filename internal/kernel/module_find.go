package kernel

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

//go:embed assets/modules.txt
var wantedModules string

const (
	modulesOrder = "modules.order"
	// modulesDir holds those of a kernel in the cache.
	modulesDir = "modules"
	// NoModules is the name that turns off the loading of a build's own modules.
	NoModules = "none"
)

// modulesIn returns the modules that a build's directory, or one of 'make modules_install', lists and has.
func modulesIn(dir string) (paths []string) {
	order, _ := os.ReadFile(filepath.Join(dir, modulesOrder))
	for _, name := range strings.Fields(string(order)) {
		// Since Linux 6.2 it lists the objects.
		plain := filepath.Join(dir, strings.TrimSuffix(name, filepath.Ext(name))+".ko")
		for _, ending := range []string{"", ".xz", ".zst", ".gz"} {
			if exists(plain + ending) {
				paths = append(paths, plain+ending)
				break
			}
		}
	}
	return paths
}

// modulesOf returns the paths of the modules that were built or installed with an image, by their names.
func modulesOf(image string) map[string]string {
	dir := filepath.Dir(VmlinuxOf(image))
	release := strings.TrimPrefix(filepath.Base(image), "vmlinuz-")
	byName := map[string]string{}
	for _, place := range []string{"../usr/lib/modules/" + release, "../lib/modules/" + release, "."} {
		for _, path := range modulesIn(filepath.Join(dir, place)) {
			byName[moduleKey(path)] = path
		}
	}
	return byName
}

func moduleKey(path string) string {
	return strings.ReplaceAll(strings.TrimSuffix(filepath.Base(PlainName(path)), ".ko"), "-", "_")
}

// moduleList is modules in an order in which they can be loaded.
type moduleList struct {
	known map[string]string
	seen  map[string]bool
	paths []string
}

// add appends a module, given by its name or its file, after all that it depends on.
func (l *moduleList) add(ctx context.Context, name string) error {
	key := moduleKey(name)
	if l.seen[key] {
		return nil
	}
	l.seen[key] = true
	path := l.known[key]
	if path == "" {
		return fmt.Errorf("the kernel's build has no module %s; run 'make modules' there, or name its .ko file", name)
	}
	object, err := Uncompressed(ctx, path)
	if err != nil {
		return err
	}
	for _, needed := range strings.FieldsFunc(moduleInfo(object)["depends"], func(r rune) bool { return r == ',' }) {
		if beside := filepath.Join(filepath.Dir(path), needed+".ko"); exists(beside) && l.known[moduleKey(needed)] == "" {
			l.known[moduleKey(needed)] = beside
		}
		if err := l.add(ctx, needed); err != nil {
			return fmt.Errorf("%s needs %s: %w", key, needed, err)
		}
	}
	l.paths = append(l.paths, path)
	return nil
}

// addOwn appends the build's own modules, as far as there is room.
func (l *moduleList) addOwn(ctx context.Context) {
	var names []string
	for line := range strings.Lines(wantedModules) {
		if line[0] != '#' {
			names = append(names, strings.Fields(line)...)
		}
	}
	if len(l.known) <= maxModules {
		names = append(names, slices.Sorted(maps.Keys(l.known))...)
	}
	for _, name := range names {
		// One that cannot be had is counted among those that are left out.
		if l.known[name] != "" {
			_ = l.add(ctx, name)
		}
	}
	l.paths = l.paths[:min(len(l.paths), maxModules)]
}

// FindModules returns the modules that guests of a kernel load: those that are named, by their names or files, and
// then its build's own. Each comes after those that it needs. LeftOut counts the build's others.
func FindModules(ctx context.Context, image string, names []string) (modules []Module, leftOut int, err error) {
	l := moduleList{known: modulesOf(image), seen: map[string]bool{}}
	named := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == NoModules })
	for _, name := range named {
		if strings.Contains(name, "/") || strings.HasSuffix(PlainName(name), ".ko") {
			l.known[moduleKey(name)] = name
		}
	}
	for _, name := range named {
		if err := l.add(ctx, name); err != nil {
			return nil, 0, err
		}
	}
	needed := len(l.paths)
	if len(named) == len(names) && needed <= maxModules {
		l.addOwn(ctx)
	}
	modules, err = LinkModules(ctx, image, l.paths)
	if err != nil && (!errors.Is(err, errNoModuleSpace) || len(modules) < needed) {
		return nil, 0, err
	}
	for i := needed; i < len(modules); i++ {
		modules[i].Optional = true
	}
	return modules, len(l.known) - len(modules), nil
}
