package generate

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// MaxInputSize bounds one input. The kernel's largest driver files are under 1 MiB.
const MaxInputSize = 2 << 20

// kinds holds the extensions of inputs. A directory stands for the first kind that it has.
var kinds = [][]string{{".c"}, {".yaml", ".yml"}, {".h"}}

// concernsDevices saves compiling the files of a directory that can add nothing.
var concernsDevices = regexp.MustCompile(`ioctl|_IO[RWC]*\s*\(|miscdevice|device_create|chrdev`)

func isSpec(path string) bool { return slices.Contains(kinds[1], filepath.Ext(path)) }

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

var role = regexp.MustCompile(`(^|[-_])(dev|cdev|chardev|core|main|drv|driver|ioctl|ioctls)$`)

// subject returns what a C file is about: watchdog for watchdog_dev.c, and rtc for rtc/dev.c.
func subject(path string) string {
	if name := role.ReplaceAllString(stem(path), ""); name != "" {
		return name
	}
	absolute, _ := filepath.Abs(path)
	return filepath.Base(filepath.Dir(absolute))
}

// list returns a file, or the inputs at the top of a directory.
func list(path string) (files []string, isDir bool, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, false, err
	}
	if !info.IsDir() {
		if !slices.Contains(slices.Concat(kinds...), filepath.Ext(path)) {
			return nil, false,
				fmt.Errorf("%s is of no known kind; name a .h, .c or .yaml file, or a directory of them", path)
		}
		return []string{path}, false, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, true, err
	}
	for _, extensions := range kinds {
		for _, entry := range entries {
			name := entry.Name()
			if !entry.IsDir() && slices.Contains(extensions, filepath.Ext(name)) && name[0] != '.' &&
				!strings.HasSuffix(name, ".mod.c") {
				files = append(files, filepath.Join(path, name))
			}
		}
		if len(files) > 0 {
			return files, true, nil
		}
	}
	return nil, true, fmt.Errorf("%s holds no .h, .c or .yaml file; name the directory that they are in", path)
}

func read(path string) (string, error) {
	// Opening a pipe would wait for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is no ordinary file; copy its text to one", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxInputSize+1))
	if len(text) > MaxInputSize {
		return "", fmt.Errorf("%s is over the limit of %d MiB for one input; split it", path, MaxInputSize>>20)
	}
	return string(text), err
}

var moduleObject = regexp.MustCompile(`(?m)^\s*obj-\S+\s*[:+]?=\s*([\w-]+)\.o\s*$`)

// moduleName returns the name of the only module that a directory builds, or "".
func moduleName(dir string) string {
	for _, name := range []string{"Kbuild", "Makefile"} {
		text, _ := read(filepath.Join(dir, name))
		if objects := moduleObject.FindAllStringSubmatch(text, 2); len(objects) == 1 {
			return objects[0][1]
		}
	}
	return ""
}
