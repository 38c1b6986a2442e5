package codemap

import (
	"fmt"
	"path"
	"path/filepath"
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

// Select reads a directory, a file, a function, or FILE:FUNCTION.
func (m *Map) Select(name string) (s Selection, err error) {
	name = strings.TrimSuffix(strings.TrimSpace(name), "()")
	where, function, narrowed := strings.Cut(name, ":")
	s.Path = m.clean(where)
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
