package prog

import (
	"cmp"
	"slices"
)

// MaxCalls is the most calls that a program holds. syzkaller deletes longer ones from its corpus.
const MaxCalls = 40

// Prog is a sequence of calls. A program that others can see is never changed: clone it first.
type Prog struct {
	Target *Target
	Calls  []*Call
}

// Call is one call with its arguments.
type Call struct {
	Meta *Syscall
	Args []*Arg
	// Ret is nil unless the call returns a resource.
	Ret   *Arg
	Props Props
}

// Props says how a call is run.
type Props struct {
	// FailNth makes the call's nth allocation fail, counting from 1.
	FailNth int
	// Async starts the next call without waiting for this one.
	Async bool
	// Rerun repeats the call this many more times.
	Rerun int
}

// Arg is a value. What its fields mean depends on its Type:
//
//	scalar    Val is the integer
//	resource  Val is the integer or, with a Source, what is added to it after dividing by Aux
//	pointer   Val is an offset into the data area and Inner the pointee; see IsSpecial
//	vma       Val is an offset into the data area and Aux a size in bytes; see IsSpecial
//	buffer    Data holds the bytes; an output buffer has only its size, in Val
//	struct    Inner holds the fields; for an array, the elements
//	union     Val is the index of the option and Inner its value
type Arg struct {
	Type     Type
	Val, Aux uint64
	Data     string
	Inner    []*Arg
	Source   *Arg
	Dir      Dir
	// unplaced marks a pointer whose pointee has yet to be given room.
	unplaced bool
}

// newArgs returns so many empty values. Making programs is mostly allocating them, so they share their memory.
func newArgs(count int) []*Arg {
	switch count {
	case 0:
		return nil
	case 1:
		only := new(struct {
			list  [1]*Arg
			value Arg
		})
		only.list[0] = &only.value
		return only.list[:]
	}
	values, list := make([]Arg, count), make([]*Arg, count)
	for i := range values {
		list[i] = &values[i]
	}
	return list
}

// specialPointers lists the addresses outside the data area that a pointer can hold.
var specialPointers = [...]uint64{0, ^uint64(0), 0x9999999999999999, 0xffffffff81000000, 0xffffffffff600000}

// everyProc is the value of a proc argument that is 0 in every proc.
const everyProc = ^uint64(0)

// IsSpecial reports whether a pointer or vma is NULL or another address outside the data area.
// Val is then an index of such addresses, with 0 for NULL.
func (a *Arg) IsSpecial() bool { return len(a.Inner) == 0 && a.Aux == 0 }

// Size returns the number of bytes that the value takes.
func (a *Arg) Size() uint64 {
	if common := a.Type.Common(); !common.Varlen {
		return common.Size
	}
	var size uint64
	switch t := a.Type.(type) {
	case *BufferType:
		if a.Dir == DirOut {
			return a.Val
		}
		return uint64(len(a.Data))
	case *StructType:
		size = t.Size
		a.eachField(t, func(field *Arg, offset, varSize uint64) {
			if scalar, ok := field.Type.(Scalar); ok && scalar.Int().BitLength != 0 {
				size = max(size, offset+(scalar.Int().BitOffset+scalar.Int().BitLength+7)/8)
			} else if common := field.Type.Common(); common.Varlen {
				size = max(size, offset+varSize)
			} else {
				size = max(size, offset+common.Size)
			}
		})
		return roundUp(size, max(t.AlignAttr, 1))
	default:
		for _, inner := range a.Inner {
			size += inner.Size()
		}
	}
	return size
}

func roundUp(value, unit uint64) uint64 { return (value + unit - 1) / unit * unit }

// eachField visits a struct's fields with their offsets and, where it varies, their size.
func (a *Arg) eachField(t *StructType, visit func(field *Arg, offset, varSize uint64)) {
	var shift uint64
	for i, field := range a.Inner {
		if i == t.Overlay {
			shift = 0
		}
		var varSize uint64
		if field.Type.Common().Varlen {
			varSize = field.Size()
		}
		visit(field, t.Fields[i].Offset+shift, varSize)
		shift += varSize
	}
}

// isSource reports whether later calls can use the value that the kernel puts here.
func (a *Arg) isSource() bool {
	_, ok := a.Type.(*ResourceType)
	return ok && a.Dir != DirIn
}

// Clone returns a copy that shares nothing changeable with p.
func (p *Prog) Clone() *Prog {
	var c cloner
	clone := &Prog{Target: p.Target, Calls: make([]*Call, len(p.Calls))}
	for i, call := range p.Calls {
		clone.Calls[i] = c.call(call)
	}
	return clone
}

// cloner copies calls. Links to values that it has not copied stay as they are.
type cloner struct {
	copies map[*Arg]*Arg
}

func (c *cloner) call(call *Call) *Call {
	clone := &Call{Meta: call.Meta, Args: c.args(call.Args), Props: call.Props}
	if call.Ret != nil {
		clone.Ret = new(Arg)
		c.copy(clone.Ret, call.Ret)
	}
	return clone
}

func (c *cloner) args(args []*Arg) []*Arg {
	clones := newArgs(len(args))
	for i, arg := range args {
		c.copy(clones[i], arg)
	}
	return clones
}

func (c *cloner) copy(clone, arg *Arg) {
	*clone = *arg
	clone.Inner = c.args(arg.Inner)
	if arg.Source != nil {
		clone.Source = cmp.Or(c.copies[arg.Source], arg.Source)
	}
	if arg.isSource() {
		if c.copies == nil {
			c.copies = map[*Arg]*Arg{}
		}
		c.copies[arg] = clone
	}
}

// RemoveCall deletes one call. Uses of its results fall back to their default values.
func (p *Prog) RemoveCall(index int) {
	p.Calls = slices.Delete(p.Calls, index, index+1)
	p.dropDanglingLinks()
}

// dropDanglingLinks resets each use of a result that no earlier call makes.
func (p *Prog) dropDanglingLinks() {
	// This gives the call that makes each result, counting from 1.
	madeBy := make(map[*Arg]int, len(p.Calls))
	for i, c := range p.Calls {
		c.eachArg(func(a *Arg) {
			if a.isSource() {
				madeBy[a] = i + 1
			}
			if a.Source != nil && (madeBy[a.Source] == 0 || madeBy[a.Source] > i) {
				a.Source = nil
				a.Val = a.Type.(*ResourceType).Resource.Values[0]
				a.Aux = 0
			}
		})
		if c.Ret != nil {
			madeBy[c.Ret] = i + 1
		}
	}
}

// usedSources returns the results that some call uses.
func (p *Prog) usedSources() map[*Arg]bool {
	used := map[*Arg]bool{}
	p.markUsedSources(used)
	return used
}

func (p *Prog) markUsedSources(used map[*Arg]bool) {
	for _, c := range p.Calls {
		c.eachArg(func(a *Arg) {
			if a.Source != nil {
				used[a.Source] = true
			}
		})
	}
}

// Syscalls returns the description of each call, in order.
func (p *Prog) Syscalls() []*Syscall {
	calls := make([]*Syscall, len(p.Calls))
	for i, c := range p.Calls {
		calls[i] = c.Meta
	}
	return calls
}

// CallNames returns the full name of each call, in order.
func (p *Prog) CallNames() []string {
	names := make([]string, len(p.Calls))
	for i, c := range p.Calls {
		names[i] = c.Meta.Name
	}
	return names
}
