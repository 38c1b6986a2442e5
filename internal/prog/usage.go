package prog

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"longtail/internal/diag"
)

// usage is what a call's types say about it.
type usage struct {
	// needs holds the resources that it cannot do without, takes all that it can be given.
	needs, takes, makes          []*Resource
	globs                        []string
	conditions, checksums, files bool
}

func (t *Target) usage(call *Syscall) *usage { return t.usages[call.ID]() }

func findUsage(call *Syscall) *usage {
	type visit struct {
		typ      Type
		dir      Dir
		optional bool
	}
	u, seen := &usage{}, map[visit]bool{}
	var walk func(typ Type, dir Dir, optional bool)
	walkFields := func(fields []Field, here visit) {
		if !seen[here] {
			seen[here] = true
			for i := range fields {
				walk(fields[i].Type, fields[i].dir(here.dir), here.optional)
			}
		}
	}
	walk = func(typ Type, dir Dir, optional bool) {
		optional = optional || typ.Common().Optional
		switch typ := typ.(type) {
		case *ResourceType:
			addIf(&u.makes, typ.Resource, dir != DirIn)
			addIf(&u.takes, typ.Resource, dir != DirOut)
			addIf(&u.needs, typ.Resource, dir != DirOut && !optional)
		case *BufferType:
			addIf(&u.globs, typ.Source, typ.Kind == BufferGlob)
			u.files = u.files || typ.Kind == BufferFilename
		case *CsumType:
			u.checksums = true
		case *PtrType:
			walk(typ.Elem, typ.ElemDir, optional)
		case *ArrayType:
			walk(typ.Elem, dir, optional || typ.MinLen == 0)
		case *StructType:
			walkFields(typ.Fields, visit{typ, dir, optional})
		case *UnionType:
			u.conditions = u.conditions || typ.hasConditions()
			walkFields(typ.Fields, visit{typ, dir, true})
		}
	}
	if call.Ret != nil {
		walk(call.Ret, DirOut, false)
	}
	walkFields(call.Args, visit{dir: DirIn})
	return u
}

func addIf[T comparable](list *[]T, item T, condition bool) {
	if condition && !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}

// TakesMemory reports whether any argument of the call is a pointer.
func (s *Syscall) TakesMemory() bool {
	return slices.ContainsFunc(s.Args, func(f Field) bool { _, ok := f.Type.(*PtrType); return ok })
}

// Select returns a target that has only some of t's calls, which must be sorted by name.
func (t *Target) Select(calls []*Syscall) *Target {
	var copies []*Syscall
	used := map[*Resource]bool{}
	for _, call := range calls {
		copies = append(copies, new(*call))
		for _, r := range slices.Concat(t.usage(call).makes, t.usage(call).takes) {
			used[r] = true
		}
	}
	return NewTarget(t.Arch, copies,
		slices.DeleteFunc(slices.Clone(t.Resources), func(r *Resource) bool { return !used[r] }), t.Consts)
}

// Needs returns the resources that a call cannot do without, however deep in its arguments.
func (t *Target) Needs(call *Syscall) []*Resource { return t.usage(call).needs }

// Takes returns all the resources that a call can be given.
func (t *Target) Takes(call *Syscall) []*Resource { return t.usage(call).takes }

// Makes returns the resources that a call returns or stores.
func (t *Target) Makes(call *Syscall) []*Resource { return t.usage(call).makes }

// NamesFiles reports whether a call can be given a file's name.
func (t *Target) NamesFiles(call *Syscall) bool { return t.usage(call).files }

// Globs returns the glob patterns among a call's arguments.
func (t *Target) Globs(call *Syscall) []string { return t.usage(call).globs }

// Is reports whether r is the resource named kind or descends from it.
func (r *Resource) Is(kind string) bool { return slices.Contains(r.Lineage, kind) }

// Reachable splits calls into those whose resources the others can make, and the rest, with why.
func (t *Target) Reachable(calls []*Syscall) (reachable []*Syscall, reasons map[*Syscall]string) {
	made, reasons := map[string]bool{}, map[*Syscall]string{}
	lacks := func(call *Syscall) int {
		return slices.IndexFunc(t.usage(call).needs, func(r *Resource) bool { return !made[r.Name] })
	}
	for count := -1; count != len(made); {
		count = len(made)
		for _, call := range calls {
			if lacks(call) >= 0 {
				continue
			}
			for _, r := range t.usage(call).makes {
				for _, kind := range r.Lineage {
					made[kind] = true
				}
			}
		}
	}
	for _, call := range calls {
		if i := lacks(call); i >= 0 {
			reasons[call] = "no enabled call makes " + t.usage(call).needs[i].Name
		} else {
			reachable = append(reachable, call)
		}
	}
	return reachable, reasons
}

// Match returns the calls that a pattern names: a full name, a name with all its variants, or a
// prefix ending in "*".
func (t *Target) Match(pattern string) ([]*Syscall, error) {
	prefix, isPrefix := strings.CutSuffix(pattern, "*")
	var matches []*Syscall
	for _, call := range t.Syscalls {
		if call.Name == pattern || call.CallName == pattern || isPrefix && strings.HasPrefix(call.Name, prefix) {
			matches = append(matches, call)
		}
	}
	if len(matches) == 0 {
		return nil, t.noMatch(pattern)
	}
	return matches, nil
}

// Find is Syscall with an error for a user.
func (t *Target) Find(name string) (*Syscall, error) {
	if call := t.Syscall(name); call != nil {
		return call, nil
	}
	return nil, t.noMatch(name)
}

func (t *Target) noMatch(name string) error {
	return fmt.Errorf("no call matches %.200q; %s",
		name, cmp.Or(diag.DidYouMean(name, maps.Keys(t.byName)), "'longtail desc ids' lists the calls"))
}

// escapes reports whether a file name leads out of the program's working directory.
func escapes(name string) bool {
	name, _, _ = strings.Cut(name, "\x00")
	name = path.Clean(name)
	return strings.HasPrefix(name, "/") || strings.HasPrefix(name, "..")
}
