package prog

import "strings"

// found is what a Path leads to. Arg is nil behind a NULL pointer.
type found struct {
	arg *Arg
	// member is the path's last value, before any pointer is followed, and owner the struct that has it, if any.
	member, owner *Arg
}

// offset returns where the member starts in its struct.
func (f found) offset() (offset uint64) {
	if f.owner != nil {
		f.owner.eachField(f.owner.Type.(*StructType), func(field *Arg, at, _ uint64) {
			if field == f.member {
				offset = at
			}
		})
	}
	return offset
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
		field := at.call.field(scope, name)
		result = found{member: field, owner: scope}
		if field == nil {
			depth := len(parents) - 1
			for depth >= 0 && name != PathParent && templateName(parents[depth].Type) != name {
				depth--
			}
			if depth < 0 {
				return found{}, false
			}
			result = found{}
			field = parents[depth]
			parents = parents[:depth]
		}
		for isPointer(field) {
			if field.IsSpecial() {
				return result, true
			}
			field = field.Inner[0]
			if field.Type == squashedArray {
				return found{}, false
			}
		}
		scope = field
		result.arg = field
	}
	return result, true
}

func isPointer(a *Arg) bool {
	_, ok := a.Type.(*PtrType)
	return ok
}

// field returns the named field of a struct or, if scope is nil, the named argument of the call.
func (c *Call) field(scope *Arg, name string) *Arg {
	if scope == nil {
		return named(c.Meta.Args, c.Args, name)
	}
	return scope.field(name)
}

// field returns a struct's value of that name, or nil.
func (a *Arg) field(name string) *Arg {
	if t, ok := a.Type.(*StructType); ok {
		return named(t.Fields, a.Inner, name)
	}
	return nil
}

func named(fields []Field, values []*Arg, name string) *Arg {
	for i := range fields {
		if fields[i].Name == name {
			return values[i]
		}
	}
	return nil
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
		return target.offset()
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
