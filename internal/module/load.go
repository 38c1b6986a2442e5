package module

import (
	"context"
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/repro"
)

// Driver is one that has been built.
type Driver struct {
	Kernel *kernel.Built
	// Home is where its copy lies in the workdir, and how the names of its files start.
	Home string
	// Source is the directory of the original's rules for kbuild.
	Source  string
	Objects []string
}

// CheckedDir is the part of a workdir in which a driver is built to check a fix. The fuzzed one stays as it was.
const CheckedDir = "checked"

// Load builds a copy of a driver under a workdir, and has the guests load it.
func Load(ctx context.Context, guest *guests.Config, dir, workdir string, log *slog.Logger) (d Driver, err error) {
	if err := (Options{Dir: dir}).Check(filepath.Join(workdir, kernel.ModulePrefix)); err != nil {
		return d, err
	}
	d.Kernel, err = kernel.BuildOf(guest.Kernel)
	if err != nil {
		return d, err
	}
	log.Info("building the module", "dir", dir)
	d.Home = filepath.Join(kernel.ModulePrefix, dirName(dir))
	d.Source = kernel.ModuleRoot(dir)
	d.Objects, err = d.Kernel.BuildModule(ctx, dir, filepath.Join(workdir, d.Home))
	if err != nil {
		return d, err
	}
	// A driver's files are named by the directory of its modules.
	d.Home = filepath.Join(kernel.ModulePrefix, filepath.Base(filepath.Dir(d.Objects[0])))
	names := append(guest.Setup.Modules(), d.Objects...)
	guest.Setup = guest.Setup.With("load-module", strings.Join(names, ","))
	return d, guest.FindModules(ctx, names, log)
}

// WithoutDriver returns a set-up without the modules that Load has built.
func WithoutDriver(setup repro.Setup) repro.Setup {
	isDriver := func(path string) bool {
		for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if filepath.Base(dir)+"/" == kernel.ModulePrefix {
				return true
			}
		}
		return false
	}
	return setup.With("load-module", strings.Join(slices.DeleteFunc(setup.Modules(), isDriver), ","))
}

var oddCharacters = regexp.MustCompile(`[^\w.-]`)

// dirName names a driver's copy in the workdir, in a way that make can work with.
func dirName(dir string) string {
	dir, _ = filepath.Abs(dir)
	return oddCharacters.ReplaceAllString(filepath.Base(dir), "_")
}
