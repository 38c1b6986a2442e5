package prog

import (
	"errors"
	"fmt"
)

// Validate checks that every value fits its type. A failure is a bug in whatever built the program.
func (p *Prog) Validate() error {
	made, seen := map[*Arg]bool{}, map[*Arg]bool{}
	for i, c := range p.Calls {
		err := checkFields(c.Args, c.Meta.Args, DirIn)
		if (c.Ret == nil) != (c.Meta.Ret == nil) || c.Props.FailNth != 0 && c.Props.Rerun != 0 {
			err = errors.New("bad result or properties")
		}
		c.eachArg(func(a *Arg) {
			if seen[a] || a.Source != nil && (!made[a.Source] || a.Dir == DirOut) {
				err = errors.Join(err, errors.New("a value is shared, or uses a result that no earlier call makes"))
			}
			if problem := a.check(p.Target); problem != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", a.Type.Common().Name, problem))
			}
			seen[a] = true
		})
		if err == nil {
			c.walk(func(a *Arg, at place) {
				if union, ok := a.Type.(*UnionType); ok && !union.allows(int(a.Val), a, at) {
					err = fmt.Errorf("%s: the option's condition does not hold", union.Name)
				}
			})
		}
		if err != nil {
			return fmt.Errorf("call %d, %s: %w", i, c.Meta.Name, err)
		}
		c.eachSource(func(a *Arg) { made[a] = true })
	}
	return nil
}

func checkFields(args []*Arg, fields []Field, dir Dir) error {
	if len(args) != len(fields) {
		return fmt.Errorf("%d values for %d fields", len(args), len(fields))
	}
	for i, a := range args {
		if a.Type != fields[i].Type || a.Dir != fields[i].dir(dir) {
			return fmt.Errorf("%s has the wrong type or direction", fields[i].Name)
		}
	}
	return nil
}

func (a *Arg) check(target *Target) error {
	ok := true
	switch t := a.Type.(type) {
	case *StructType:
		return checkFields(a.Inner, t.Fields, a.Dir)
	case *UnionType:
		if a.Val >= uint64(len(t.Fields)) {
			return errors.New("no such option")
		}
		return checkFields(a.Inner, t.Fields[a.Val:a.Val+1], a.Dir)
	case *ArrayType:
		ok = !t.fixedCount() || uint64(len(a.Inner)) == t.MinLen
		for _, elem := range a.Inner {
			ok = ok && elem.Type == t.Elem && elem.Dir == a.Dir
		}
	case *PtrType:
		ok = a.Val < uint64(len(specialPointers))
		if !a.IsSpecial() {
			pointee := a.Inner[0]
			ok = !a.unplaced && a.Val+pointee.Size() <= DataSize &&
				(pointee.Type == squashedArray || pointee.Type == t.Elem && pointee.Dir == t.ElemDir)
		}
	case *VmaType:
		ok = a.Val < uint64(len(specialPointers))
		if !a.IsSpecial() {
			ok = a.Val+a.Aux <= DataSize && (a.Val|a.Aux)%target.PageSize == 0
		}
	case *BufferType:
		size := uint64(len(a.Data))
		if a.Dir == DirOut {
			ok = size == 0
			size = a.Val
		}
		ok = ok && (t.Varlen || size == t.Size) && (t.Kind != BufferFilename || !escapes(a.Data))
	case *ProcType:
		ok = a.Val < t.PerProc || a.Val == everyProc
	}
	if !ok {
		return errors.New("the value does not fit the type")
	}
	return nil
}
