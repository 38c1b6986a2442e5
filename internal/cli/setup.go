package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"longtail/internal/exec/native"
	"longtail/internal/repro"
	"longtail/internal/vm/qemu"
)

// setup returns the flags that a crash is saved with, so that 'repro' needs none. A config is not among
// them: it names programs to run, and a workdir may be another person's.
func (f *fuzzFlags) setup() repro.Setup {
	list := func(paths []string) string {
		var whole []string
		for _, path := range paths {
			whole = append(whole, absolute(path))
		}
		return strings.Join(whole, ",")
	}
	g := f.guest
	cmdline := strings.Fields(g.cmdline)
	// A disk image's options say how to boot that image, and fit no other guest.
	if g.Image == "" && len(g.stock.Hosts) == 0 {
		cmdline = slices.Concat(g.Cmdline, cmdline)
	}
	setup := repro.Setup{
		"kernel":       absolute(g.Kernel),
		"descriptions": list(strings.Split(f.spec.Descriptions, ",")),
		"load-module":  list(g.modules),
		"cmdline":      strings.Join(cmdline, " "),
		"executor":     g.executor,
		"sandbox":      g.Sandbox,
		"arch":         cmp.Or(f.spec.Arch, g.Arch, defaultArch),
		"cpus":         strconv.Itoa(g.CPUs),
		"memory":       strconv.Itoa(g.MemoryMiB),
		"procs":        strconv.Itoa(g.Procs),
		"setup":        absolute(g.script),
		"leaks":        "",
	}
	if g.Leaks {
		setup["leaks"] = "true"
	}
	return setup
}

// absolute leaves alone what is no path, such as a subset's name.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && exists(path) {
		return whole
	}
	return path
}

// adoptSetup takes a set-up's flags for those that neither the user nor a config has given.
func (f *fuzzFlags) adoptSetup(flags *pflag.FlagSet, setup repro.Setup) error {
	for name := range f.setup() {
		flag, value := flags.Lookup(name), setup[name]
		if value == "" || flag.Changed || f.configDecides(flag) ||
			name == "arch" && flags.Changed("kernel") && value != native.CompatArch {
			continue
		}
		// On another machine, the built-in descriptions may do. A call that they lack is named later.
		if name == "descriptions" && hasMissingPath(value) {
			continue
		}
		if (name == "load-module" || name == "setup") && hasMissingPath(value) {
			return fmt.Errorf("it had crashed with --%s %s, which is not there; give that flag anew", name, value)
		}
		// Another kernel may need more.
		if name == "memory" {
			size, _ := strconv.Atoi(value)
			f.guest.LeastMemoryMiB = min(size, qemu.MaxMemoryMiB)
			continue
		}
		if name == "cmdline" {
			inConfig := func(word string) bool { return slices.Contains(f.guest.Cmdline, word) }
			value = strings.Join(slices.DeleteFunc(strings.Fields(value), inConfig), " ")
		}
		if err := flag.Value.Set(value); err != nil {
			return fmt.Errorf("its set-up has a bad --%s: %w; give that flag yourself", name, err)
		}
	}
	return nil
}

// configDecides reports whether a config has set a flag, or describes the machine that the flag is about.
func (f *fuzzFlags) configDecides(flag *pflag.Flag) bool {
	if f.configPath == "" {
		return false
	}
	return flag.Value.String() != flag.DefValue || slices.Contains([]string{"kernel", "executor", "arch"}, flag.Name)
}

func hasMissingPath(list string) bool {
	isMissing := func(path string) bool { return filepath.IsAbs(path) && !exists(path) }
	return slices.ContainsFunc(strings.Split(list, ","), isMissing)
}
