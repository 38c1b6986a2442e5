package ioctls

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/syzlang/generate/emit"
)

// Options adjusts a description.
type Options struct {
	// Name goes into the names of the calls and types.
	Name string
	// Devices holds the paths to open.
	Devices []string
	// OnBuiltin makes the device's descriptor a kind of the built-in fd, whose calls then work on it.
	OnBuiltin bool
	// Takers gives, by a function's name, the returned descriptor whose commands it handles. Describe adds
	// to it, for the driver's other files.
	Takers map[string]string
}

type describer struct {
	*Driver
	converter
	Options
	device string
	// The commands whose argument may be other than their own calls say.
	maybeInteger, maybeDescriptor, maybePointer []emit.Constant
}

// Describe returns the calls that open the device and give it each command.
func (d *Driver) Describe(options Options) (*emit.File, error) {
	if len(d.commands) == 0 && len(d.Devices) == 0 {
		return nil, fmt.Errorf(
			"%s has %w; name the header that defines them with _IO, _IOR, _IOW or _IOWR, or the source that handles them", d.path, ErrNoCommands)
	}
	if len(d.commands) > 0 &&
		!slices.ContainsFunc(d.commands, func(c *command) bool { _, ok := d.values[c.expression]; return ok }) {
		return nil, fmt.Errorf("%s has %w that compile; does it lack an include? In %s: %s",
			d.path, ErrNoCommands, d.commands[0].name, d.complaints[d.commands[0].expression])
	}
	w := &describer{Driver: d, Options: options}
	w.converter = converter{
		out: emit.NewFile(options.Name), facts: d.facts, descriptor: w.anyDescriptor,
		aggregates: map[aggregateKey]*aggregate{}, enums: map[*dwarf.EnumType]string{},
	}
	if problem := diag.Catch[tooComplex](w.describe); problem != "" {
		return nil, fmt.Errorf("%s: %s; describe its command by hand", d.path, problem)
	}
	return w.out, nil
}

func (w *describer) describe() {
	// The numbers and layouts are those of one architecture.
	w.out.Headf("meta arches[%s]\n", emit.Quote(w.arch))
	w.open()
	w.declareReturned()
	if w.flaw != "" {
		w.out.Notef("%s does not compile in this kernel, so only its types were compiled: %s", w.path, w.flaw)
	}
	for _, c := range w.commands {
		value, ok := w.values[c.expression]
		if !ok {
			w.out.Notef("%s: %s is left out, since it does not compile: %s", w.path, c.name, w.complaints[c.expression])
			continue
		}
		number := emit.Constant{Name: c.name, Value: uint64(uint32(value))}
		argument := w.argumentOf(c, number)
		for _, fd := range w.descriptorsOf(c) {
			w.out.Call("ioctl",
				c.name, w.resultOf(c), "fd "+fd, fmt.Sprintf("cmd const[%#x]", number.Value), "arg "+argument)
		}
	}
	w.alternative("with_integer", w.maybeInteger, func() string { return "intptr" })
	w.alternative("with_descriptor", w.maybeDescriptor, w.anyDescriptor)
	w.alternative("with_pointer", w.maybePointer, w.anyStruct)
}

// alternative adds one call for all the commands that may take some other argument.
func (w *describer) alternative(name string, commands []emit.Constant, argument func() string) {
	if len(commands) > 0 {
		w.out.Call("ioctl",
			name, "", "fd "+w.device, "cmd flags["+w.out.Set(name, "commands_"+name, commands)+"]", "arg "+argument())
	}
}

const (
	atCWD       = -100
	readWrite   = 0x2
	nonBlocking = 0x800
	mapShared   = 0x1
	mapFixed    = 0x10
)

func (w *describer) baseDescriptor() string {
	if w.OnBuiltin {
		return "fd"
	}
	return w.out.Resource("fd", "[int32]: -1")
}

func (w *describer) open() {
	w.device = w.out.Resource("device", "["+w.baseDescriptor()+"]")
	modes := w.out.Set("open", "open_flags", []emit.Constant{
		{Name: "O_RDONLY"}, {Name: "O_RDWR", Value: readWrite},
		{Name: "O_RDWR|O_NONBLOCK", Value: readWrite | nonBlocking},
	})
	w.out.Call("openat", "", w.device, fmt.Sprintf("dir const[%d]", atCWD),
		"path ptr[in, "+w.out.Strings("paths", w.Options.Devices...)+"]", "flags flags["+modes+"]", "mode const[0]")
	if w.OnBuiltin {
		return
	}
	// The built-in calls do not take this descriptor, so it gets its own. A header cannot say which it needs.
	fd, isHeader := "fd "+w.device, strings.HasSuffix(w.path, ".h")
	w.out.Call("close", "", "", fd)
	if isHeader || w.source.implements("read", "read_iter", "proc_read") {
		w.out.Call("read", "", "", fd, "buf buffer[out]", "count len[buf]")
	}
	if isHeader || w.source.implements("write", "write_iter", "proc_write") {
		w.out.Call("write", "", "", fd, "buf buffer[in]", "count len[buf]")
	}
	if w.source.implements("mmap", "proc_mmap") {
		w.out.Call("mmap", "", "", "addr vma", "size len[addr]", "prot intptr[1:3]",
			fmt.Sprintf("flags const[%#x]", mapShared|mapFixed), fd, "offset intptr[0:0x10000, 0x1000]")
	}
}

// anyDescriptor returns the type of a descriptor that a command is given. Without the built-in
// calls, its first use adds those that make the two kinds that drivers most often want.
func (w *describer) anyDescriptor() string {
	fd := w.baseDescriptor()
	if !w.OnBuiltin && !slices.Contains(w.out.Syscalls, "eventfd2") {
		const allowSealing = 2
		w.out.Call("eventfd2", "", fd, "count const[0]", fmt.Sprintf("flags const[%#x]", nonBlocking))
		file := w.out.Resource("file", "["+fd+"]")
		w.out.Call("memfd_create",
			"", file, `name ptr[in, string["syz"]]`, fmt.Sprintf("flags const[%d]", allowSealing))
		w.out.Call("ftruncate", "", "", "fd "+file, "size intptr[0:0x20000, 0x1000]")
	}
	return fd
}

func (w *describer) anyStruct() string {
	var options []emit.Field
	scope := emit.Scope{}
	for _, cType := range w.structs {
		if t := w.types[pointerTo(cType)]; t != nil && t.Size() > 0 {
			name := strings.TrimPrefix(cType, "struct ")
			options = append(options, emit.Field{Name: scope.Unique(name), Type: w.argument(t, name)})
		}
	}
	name := w.out.TypeName("any_argument")
	w.out.Union(name, append(options, emit.Field{Name: scope.Unique("bytes"), Type: anyBytes}), "varlen")
	return "ptr[inout, " + name + "]"
}

// The parts of a number that _IOC makes.
const (
	sizeShift = 16
	sizeMask  = 1<<14 - 1
	writeBit  = 1 << 30
	readBit   = 1 << 31
)

// argumentOf trusts a driver's code over a command's definition, which is often loose.
func (w *describer) argumentOf(c *command, number emit.Constant) string {
	size := int64(number.Value >> sizeShift & sizeMask)
	// Old drivers declare some commands that set a value with _IOR.
	in, out := c.in || number.Value&writeBit != 0 || !c.out && strings.Contains(c.name, "_SET"), c.out ||
		number.Value&readBit != 0
	declared, copied := w.types[c.expression], w.types[pointerTo(c.pointee)]
	sized := c.encoded && size > 0
	isScalar := sized && declared != nil && integer(declared) != "" && !out
	namedDescriptor := emit.HasWord(c.name, "fd", "eventfd", "memfd")
	switch {
	case c.descriptor && !c.in && !c.out:
		return w.anyDescriptor()
	case isScalar && c.used && !c.pointer && !c.escapes:
		return "intptr"
	case sized || c.pointer:
		if isScalar && !c.pointer {
			w.maybeInteger = append(w.maybeInteger, number)
		}
		if isScalar && size == 4 && namedDescriptor {
			return "ptr[in, " + w.anyDescriptor() + "]"
		}
		return fmt.Sprintf("ptr[%s, %s]", direction(in, out), w.pointee(c, declared, copied, size))
	case c.handled && !c.used && !c.shared:
		return "const[0]"
	case c.used && !c.escapes:
		return "intptr"
	}
	if !c.encoded || c.handled {
		w.maybePointer = append(w.maybePointer, number)
	}
	if namedDescriptor {
		w.maybeInteger = append(w.maybeInteger, number)
		return w.anyDescriptor()
	}
	w.maybeDescriptor = append(w.maybeDescriptor, number)
	return "intptr"
}

func direction(in, out bool) string {
	switch {
	case in == out:
		return "inout"
	case in:
		return "in"
	}
	return "out"
}

func (w *describer) pointee(c *command, declared, copied dwarf.Type, size int64) string {
	// _IOW('x', 1, struct y *) is a common slip for struct y.
	if pointer, ok := bare(declared).(*dwarf.PtrType); ok {
		declared = pointer.Type
		size = 0
		if declared.Size() <= 1 && copied == nil {
			return anyBytes
		}
	}
	_, copiesStruct := bare(copied).(*dwarf.StructType)
	_, declaresStruct := bare(declared).(*dwarf.StructType)
	if declared == nil || declared.Size() <= 0 || copiesStruct && !declaresStruct {
		declared = copied
	}
	switch {
	case declared != nil && (declared.Size() > 1 || declared.Size() == 1 && size == 1):
		return w.argument(declared, strings.ToLower(c.name))
	case c.encoded && size > 0:
		return bytesOf(size).text
	}
	return anyBytes
}
