package codemap

import (
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"longtail/internal/diag"
)

// Selection is the code that a user has named.
type Selection struct {
	// Path is set for a directory or a file, and File for the latter.
	Path string
	File *File
	// Functions holds all of the code.
	Functions []Function
	// ByName is set if they were named themselves.
	ByName bool
}

// AmbiguousError is the answer to a name that several files end in.
type AmbiguousError struct {
	Name  string
	Paths []string
}

func (e *AmbiguousError) Error() string {
	const shown = 8
	return fmt.Sprintf("%d files are called %s, among them %s; give more of the path", len(e.Paths), e.Name,
		strings.Join(e.Paths[:min(len(e.Paths), shown)], ", "))
}

var (
	lineSuffix = regexp.MustCompile(`^(.+?):(\d{1,9})(?::\d+)?:?$`)
	// A frame of a stack has its offset after the function's name.
	callSuffix = regexp.MustCompile(`(?:\(\)|\+0x\w+(?:/0x\w+)?)$`)
)

// CutLine splits FILE:LINE, as a report or a compiler gives it. The line is 0 for any other name.
func CutLine(name string) (file string, line int) {
	name = strings.TrimSpace(name)
	if match := lineSuffix.FindStringSubmatch(name); match != nil {
		line, _ = strconv.Atoi(match[2])
		return match[1], line
	}
	return name, 0
}

// complete returns the path of the one file that ends in a name, or else the name.
func (m *Map) complete(name string) (string, error) {
	if m.File(name) != nil || m.Has(name) {
		return name, nil
	}
	var paths []string
	for _, file := range m.Files {
		if strings.HasSuffix(file.Path, "/"+name) {
			paths = append(paths, file.Path)
		}
	}
	if len(paths) > 1 {
		return "", &AmbiguousError{name, paths}
	}
	return append(paths, name)[0], nil
}

// Select reads a directory, a file or the end of its path, a function, or FILE:FUNCTION.
func (m *Map) Select(name string) (s Selection, err error) {
	name = callSuffix.ReplaceAllString(strings.TrimSpace(name), "")
	where, function, narrowed := strings.Cut(name, ":")
	s.Path, err = m.complete(m.clean(where))
	if err != nil {
		return s, err
	}
	if m.File(s.Path) != nil {
		s.File = m.File(s.Path)
		s.Functions = s.File.Functions
	}
	for _, file := range m.Under(s.Path) {
		s.Functions = append(s.Functions, file.Functions...)
	}
	if !narrowed && len(s.Functions) > 0 {
		return s, nil
	}
	if !narrowed {
		function = name
		s.Path = ""
	}
	named := Selection{ByName: true}
	for _, f := range m.Named(function) {
		if s.Path == "" || strings.HasPrefix(f.File.Path+"/", s.Path+"/") {
			named.Functions = append(named.Functions, f)
		}
	}
	if len(named.Functions) == 0 {
		return named, m.explainAbsence(name, m.clean(where))
	}
	return named, nil
}

// clean takes a path as a shell in or above the tree completes it.
func (m *Map) clean(name string) string {
	if whole, err := filepath.Abs(name); err == nil && m.Tree != "" && strings.HasPrefix(whole, m.Tree+"/") &&
		!filepath.IsLocal(name) {
		name = strings.TrimPrefix(whole, m.Tree)
	}
	return strings.TrimPrefix(path.Clean("/"+name), "/")
}

func (m *Map) explainAbsence(name, where string) error {
	if m.Has(where) && where == m.clean(name) {
		return fmt.Errorf("%s gives no coverage: the kernel's config does not build it, or builds it without KCOV",
			where)
	}
	hint := diag.DidYouMean(name, func(yield func(string) bool) {
		for _, file := range m.Files {
			for _, f := range file.Functions {
				if !yield(f.Name) {
					return
				}
			}
			if !yield(file.Path) || !yield(path.Dir(file.Path)) {
				return
			}
		}
	})
	if hint == "" {
		hint = "it may be misspelt, not built, or run only at boot"
	}
	return fmt.Errorf("this kernel has no directory, file or function %q that gives coverage; %s", name, hint)
}
