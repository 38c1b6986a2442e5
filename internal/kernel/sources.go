package kernel

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// Sources finds the files that a kernel and its modules were built from.
type Sources struct {
	// Tree is the kernel's source tree, or "" if it is not at hand. BuiltIn is where it lay at the build.
	Tree, builtIn string
	// roots are tried in order.
	roots []sourceRoot
	// objects are the places where the headers that a build generates may be.
	objects []string
}

// sourceRoot is a directory, and what the names of its files start with.
type sourceRoot struct{ prefix, dir string }

// ModulePrefix starts the names of a module's source files, and is followed by its directory's name.
const ModulePrefix = "modules/"

// IsTree reports whether a directory is the top of a Linux source tree.
func IsTree(dir string) bool {
	return exists(filepath.Join(dir, "Kbuild")) && exists(filepath.Join(dir, "MAINTAINERS"))
}

func newSources(vmlinux, given, builtIn string, modules []Module) Sources {
	beside := filepath.Dir(vmlinux)
	s := Sources{builtIn: builtIn, roots: []sourceRoot{{"", filepath.Join(beside, changedDir)}}}
	s.objects = []string{beside, filepath.Join(beside, objectsLink), filepath.Join(beside, "..", "objects")}
	for _, tree := range []string{given, filepath.Join(beside, sourceLink), builtIn} {
		if tree != "" && IsTree(tree) {
			s.Tree = tree
			s.roots = append(s.roots, sourceRoot{"", tree})
			break
		}
	}
	if strings.HasPrefix(filepath.Base(beside), plantedPrefix) {
		s.roots = append(s.roots, sourceRoot{"", filepath.Join(beside, "..", plantedDir)})
	}
	for _, m := range modules {
		dir := filepath.Dir(m.Path)
		s.roots = append(s.roots, sourceRoot{ModulePrefix + filepath.Base(dir) + "/", dir})
	}
	return s
}

var generatedFile = regexp.MustCompile(`(?:arch/\w+/)?include/generated/.*`)

// Relative names a file by the longest end of its path that is among the sources, which may have moved since the build.
func (s Sources) Relative(file string) string {
	file = filepath.Clean(file)
	if generated := generatedFile.FindString(file); generated != "" {
		return generated
	}
	for rest, more := file, true; more; _, rest, more = strings.Cut(rest, "/") {
		for _, root := range s.roots {
			if filepath.IsLocal(rest) && exists(filepath.Join(root.dir, rest)) {
				return root.prefix + rest
			}
		}
	}
	return strings.TrimPrefix(file, cmp.Or(s.builtIn, "\x00")+"/")
}

// maxSourceSize is over ten times the kernel's longest C file.
const maxSourceSize = 16 << 20

// open takes a name that Relative has given. No name or link leads out of the sources.
func (s Sources) open(name string) (*os.File, error) {
	for _, root := range s.roots {
		if rest, ok := strings.CutPrefix(name, root.prefix); ok {
			if file, err := os.OpenInRoot(root.dir, rest); err == nil {
				return file, nil
			}
		}
	}
	for i := 0; i < len(s.objects) && generatedFile.FindString(name) == name; i++ {
		if file, err := os.OpenInRoot(s.objects[i], name); err == nil {
			return file, nil
		}
	}
	return nil, fmt.Errorf("%s is not among the kernel's sources; name them with --kernel-source", name)
}

// Read returns a file's text.
func (s Sources) Read(name string) (string, error) {
	file, err := s.open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSourceSize))
	return string(text), err
}

// Locate returns a file's full path, or "".
func (s Sources) Locate(name string) string {
	file, err := s.open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	path, _ := filepath.Abs(file.Name())
	return path
}

// Has reports whether the tree holds a file or directory.
func (s Sources) Has(name string) bool {
	return s.Tree != "" && filepath.IsLocal(name) && exists(filepath.Join(s.Tree, name))
}
