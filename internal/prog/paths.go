package prog

import "strings"

// found is what a Path leads to. Arg is nil behind a NULL pointer.
type found struct {
	arg    *Arg
	offset uint64
}

// templateName returns a type's name without its template arguments.
func templateName(t Type) string {
	name, _, _ := strings.Cut(t.Common().Name, "[")
	return name
}

// resolve follows a path from a value's place. It fails if the path leads into squashed memory.
func (at place) resolve(path Path) (found, bool) {
	parents := at.parents
	var scope *Arg // nil stands for the call's arguments
	if path[0] == PathSyscall && len(path) > 1 {
		path = path[1:]
	} else if len(parents) > 0 {
		scope = parents[len(parents)-1]
		// A conditional field's union is not in the description, so paths start outside it.
		if union, ok := scope.Type.(*UnionType); ok && union.Conditional {
			parents = parents[:len(parents)-1]
			scope = parents[len(parents)-1]
		}
	}
	var result found
	for _, name := range path {
		field, offset := at.call.field(scope, name)
		if field == nil {
			depth := len(parents) - 1
			for depth >= 0 && name != PathParent && templateName(parents[depth].Type) != name {
				depth--
			}
			if depth < 0 {
				return found{}, false
			}
			field = parents[depth]
			parents = parents[:depth]
		}
		for isPointer(field) {
			if field.IsSpecial() {
				return found{offset: offset}, true
			}
			field = field.Inner[0]
			if field.Type == squashedArray {
				return found{}, false
			}
		}
		scope = field
		result = found{field, offset}
	}
	return result, true
}

func isPointer(a *Arg) bool {
	_, ok := a.Type.(*PtrType)
	return ok
}

// field returns the named field of a struct or, if scope is nil, the named argument of the call.
func (c *Call) field(scope *Arg, name string) (field *Arg, offset uint64) {
	if scope == nil {
		for i := range c.Meta.Args {
			if c.Meta.Args[i].Name == name {
				return c.Args[i], 0
			}
		}
		return nil, 0
	}
	t, ok := scope.Type.(*StructType)
	if !ok {
		return nil, 0
	}
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			field = scope.Inner[i]
		}
	}
	if field != nil {
		scope.eachField(t, func(each *Arg, at, _ uint64) {
			if each == field {
				offset = at
			}
		})
	}
	return field, offset
}

// assignLengths computes the call's lengths: all of them, or those that only lists.
func (c *Call) assignLengths(only map[*Arg]bool) {
	c.walk(func(a *Arg, at place) {
		t, ok := a.Type.(*LenType)
		if !ok || only != nil && !only[a] {
			return
		}
		if target, ok := at.resolve(t.Path); ok {
			a.Val = t.measure(target)
		}
	})
}

func (t *LenType) measure(target found) uint64 {
	if t.Kind == LenOffset {
		return target.offset
	}
	if target.arg == nil {
		return 0
	}
	switch target.arg.Type.(type) {
	case *VmaType:
		return target.arg.Aux * 8 / t.UnitBits
	case *ArrayType:
		if t.Kind == LenElements {
			return uint64(len(target.arg.Inner))
		}
	}
	return target.arg.Size() * 8 / t.UnitBits
}
