// Package hostdeps knows what longtail needs from the machine that it runs on.
package hostdeps

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Dep is a program on the PATH or, if Name is an absolute path, a file.
type Dep struct {
	Name string
	// Package is the Debian package that holds it.
	Package string
}

// Several jobs need these.
var (
	Git = Dep{Name: "git", Package: "git"}
	GDB = Dep{Name: "gdb", Package: "gdb"}
)

// Require returns an error that names every missing dep, and the line that installs them all.
func Require(purpose string, deps ...Dep) error {
	var names, packages []string
	for _, dep := range deps {
		if !dep.present() {
			names = append(names, dep.Name)
			packages = append(packages, dep.Package)
		}
	}
	if len(names) == 0 {
		return nil
	}
	slices.Sort(packages)
	return fmt.Errorf("%s needs %s, which this machine lacks. On Debian or Ubuntu, run:\n    sudo apt-get install %s",
		purpose, strings.Join(names, ", "), strings.Join(slices.Compact(packages), " "))
}

func (d Dep) present() bool {
	var err error
	if filepath.IsAbs(d.Name) {
		_, err = os.Stat(d.Name)
	} else {
		_, err = exec.LookPath(d.Name)
	}
	return err == nil
}

// CacheDir returns a directory inside longtail's part of the user's cache, and makes it.
func CacheDir(name string) (string, error) {
	root, err := os.UserCacheDir()
	dir := filepath.Join(root, "longtail", name)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return "", fmt.Errorf("no cache directory: %w; set XDG_CACHE_HOME to a writable place", err)
	}
	return dir, nil
}
