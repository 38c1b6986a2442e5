package prog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"longtail/internal/diag"
)

// Mode says how forgiving Parse is.
type Mode uint8

// Modes of Parse.
const (
	// Lenient replaces what does not fit the descriptions with defaults. syzkaller's own output
	// needs it, since that leaves out trailing default values.
	Lenient Mode = iota
	// Strict refuses anything that does not fit.
	Strict
	// Trusted is Lenient for longtail's own probes, which may name any file.
	Trusted
)

type textReader struct {
	lineScanner
	target    *Target
	mode      Mode
	variables map[string]*Arg
	// defined holds the variables of the current line, which that line cannot use.
	defined map[string]*Arg
	autos   map[*Arg]bool
	// leftOpen is set when the current line leaves a conditional field to its default.
	leftOpen bool
	// bytes counts the buffers' sizes, which a few characters of text can make large.
	bytes uint64
}

// Parse reads a program in syzkaller's text form. An error with a place is a *diag.Error.
func (t *Target) Parse(text string, mode Mode) (*Prog, error) { return t.newReader(mode).read(text) }

// Portable returns a program's text as syzkaller can read it: unchanged, unless it names constants.
func (t *Target) Portable(text string) string {
	r := t.newReader(Lenient)
	if p, err := r.read(text); err == nil && r.unportable {
		return p.Text()
	}
	return text
}

func (t *Target) newReader(mode Mode) *textReader {
	return &textReader{
		lineScanner: lineScanner{consts: t.Consts},
		target:      t, mode: mode, variables: map[string]*Arg{}, defined: map[string]*Arg{}, autos: map[*Arg]bool{},
	}
}

func (r *textReader) read(text string) (*Prog, error) {
	if len(text) > MaxTextSize {
		return nil, fmt.Errorf("the program is over the limit of %d MiB", MaxTextSize>>20)
	}
	p := &Prog{Target: r.target}
	if problem := diag.Catch[*diag.Error](func() { r.program(p, text) }); problem != nil {
		return nil, problem
	}
	return p, nil
}

func (r *textReader) program(p *Prog, text string) {
	for line := range strings.SplitSeq(diag.Normalize(text), "\n") {
		r.text = line
		r.at = 0
		r.line++
		if r.peek() == '\n' {
			continue
		}
		if len(p.Calls) == maxParsedCalls {
			panic(r.errorAt(r.col(), "split it", "the program has more than %d calls", maxParsedCalls))
		}
		p.Calls = append(p.Calls, r.call())
	}
	p.dropDanglingLinks()
	p.placePointers()
}

// CallsIn returns the calls of a program's text, with nil for each that is unknown. It reads no
// arguments, and so is many times quicker than Parse. It stops at the first call that is one too many.
func (t *Target) CallsIn(text string) (calls []*Syscall) {
	for line := range strings.Lines(diag.Normalize(text)) {
		line = strings.TrimSpace(line)
		if line != "" && line[0] != '#' {
			head, _, _ := strings.Cut(line, "(")
			calls = append(calls, t.Syscall(strings.TrimSpace(head[strings.IndexByte(head, '=')+1:])))
		}
		if len(calls) > maxParsedCalls {
			break
		}
	}
	return calls
}

// maxParsedCalls is the most calls that an executor reports on.
const maxParsedCalls = 64

// mismatch reports text that does not fit the descriptions, which only Strict refuses.
func (r *textReader) mismatch(col int, hint, format string, args ...any) {
	if r.mode == Strict {
		panic(r.errorAt(col, hint, format, args...))
	}
	if r.repair != nil {
		r.fix(format, args...)
	}
}

func (r *textReader) call() *Call {
	col, name, variable := r.col(), r.word("a call"), ""
	if r.accept('=') {
		variable = name
		col, name = r.col(), r.word("a call")
	}
	meta := r.target.Syscall(name)
	if meta == nil {
		panic(r.errorAt(col, diag.DidYouMean(name, maps.Keys(r.target.byName)), "unknown call %q", name))
	}
	if meta.Attrs.Disabled && r.mode != Trusted {
		panic(r.errorAt(col, "", "%s is marked disabled in the descriptions", name))
	}
	r.expect('(')
	c := r.bind(meta, &value{col: col, defines: variable, items: r.list(')')})
	if r.accept('(') {
		r.props(&c.Props)
	}
	if r.peek() != '\n' {
		r.unexpected("the end of the line")
	}
	return c
}

// bind gives the written arguments their types, and defines the call's variables.
func (r *textReader) bind(meta *Syscall, written *value) *Call {
	c, col, name := newCall(meta), written.col, meta.Name
	c.Args = r.fields(meta.Args, DirIn, written, name+" takes", "arguments")
	// syzkaller's own programs name results that are no resources; only using one is a mistake.
	if written.defines != "" {
		r.defined[written.defines] = c.Ret
	}
	maps.Copy(r.variables, r.defined)
	clear(r.defined)
	r.target.settleConditions(c, func(typ Type, dir Dir) *Arg {
		if !r.leftOpen {
			r.mismatch(col, "", "an option of %s is chosen whose condition does not hold", name)
		}
		return r.fallback(typ, dir, col)
	})
	r.leftOpen = false
	c.assignLengths(r.autos)
	if r.mode != Trusted {
		r.target.defuse(c)
	}
	return c
}

// maxRepeats bounds fail_nth and rerun.
const maxRepeats = 1 << 20

func (r *textReader) props(props *Props) {
	start := r.col()
	for !r.accept(')') {
		col, name := r.col(), r.word("a property")
		var number uint64
		if r.accept(':') {
			number = r.number()
			if number > maxRepeats {
				panic(r.errorAt(col, "", "%s is over the limit of %d", name, maxRepeats))
			}
		}
		switch name {
		case "fail_nth":
			props.FailNth = int(number)
		case "rerun":
			props.Rerun = int(number)
		case "async":
			props.Async = true
		default:
			r.mismatch(col, "the choices are fail_nth, async and rerun", "unknown property %q", name)
		}
		if r.peek() != ')' {
			r.expect(',')
		}
	}
	if props.FailNth != 0 && props.Rerun != 0 {
		panic(r.errorAt(start, "keep one of them", "fail_nth cannot be combined with rerun"))
	}
}

func (r *textReader) fields(fields []Field, dir Dir, v *value, subject, noun string) []*Arg {
	if len(v.items) != len(fields) {
		r.mismatch(v.col, "they are "+strings.Join(fieldNames(fields), ", "), "%s %d %s, not %d", subject, len(fields),
			noun, len(v.items))
	}
	args, items := make([]*Arg, len(fields)), v.items
	if r.repair != nil {
		items = r.arrange(fields, items, noun == "arguments")
	}
	for i := range fields {
		if f := &fields[i]; i < len(items) && items[i] != nil {
			args[i] = r.arg(f.Type, f.dir(dir), items[i])
		} else {
			args[i] = r.fallback(f.Type, f.dir(dir), v.col)
		}
	}
	return args
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i := range fields {
		names[i] = fields[i].Name
	}
	return names
}

// fallback returns a default value, and counts it against the program's limits.
func (r *textReader) fallback(typ Type, dir Dir, col int) *Arg {
	if typ.Common().Size > DataSize {
		r.reserve(col, typ.Common().Size)
	}
	a := r.target.defaultArg(typ, dir)
	a.each(func(inner *Arg) {
		r.count(col, 1)
		r.reserve(col, uint64(len(inner.Data)))
		if union, ok := inner.Type.(*UnionType); ok && union.hasConditions() {
			r.leftOpen = true
		}
		if r.repair != nil {
			r.complete(inner)
		}
	})
	return a
}

func (r *textReader) reserve(col int, size uint64) {
	r.bytes += min(size, 2*maxBufferBytes)
	if r.bytes > maxBufferBytes {
		panic(r.errorAt(col, "", "the program's buffers hold more than %d MiB", maxBufferBytes>>20))
	}
}

// Buffers may overlap, so together they can exceed the data area.
const maxBufferBytes = 2 * DataSize

func (r *textReader) arg(typ Type, dir Dir, v *value) *Arg {
	a := &Arg{Type: typ, Dir: dir}
	if r.repair != nil {
		v = r.adapt(typ, dir, v)
	}
	switch {
	case v.form == formNil:
		a = r.fallback(typ, dir, v.col)
	case v.form == formAuto && computable(typ):
		a = r.fallback(typ, dir, v.col)
		a.each(func(inner *Arg) { r.autos[inner] = true })
	case v.form == formVariable && !isVariable(v.name) && r.repair == nil:
		panic(r.unknownName(v.col, v.name))
	case !r.fill(a, v):
		r.mismatch(v.col, "", "expected %s for %s, found %s", formNames[formOf(typ)], typ.Common().Name,
			formNames[v.form])
		a = r.fallback(typ, dir, v.col)
	}
	if v.defines != "" && a.isSource() {
		r.defined[v.defines] = a
	} else if v.defines != "" {
		r.mismatch(v.col, "", "%s cannot be defined here: the kernel puts no resource in this place", v.defines)
	}
	return a
}

func isVariable(name string) bool { return len(name) > 1 && name[0] == 'r' && isDigit(name[1]) }

// computable reports whether AUTO can stand for a value of this type.
func computable(typ Type) bool {
	switch typ := typ.(type) {
	case *ConstType, *LenType, *CsumType:
		return true
	case *StructType:
		return !slices.ContainsFunc(typ.Fields, func(f Field) bool { return !computable(f.Type) })
	}
	return false
}

func formOf(typ Type) form {
	switch typ.(type) {
	case *PtrType, *VmaType:
		return formPointer
	case *BufferType:
		return formBytes
	case *StructType:
		return formStruct
	case *ArrayType:
		return formArray
	case *UnionType:
		return formUnion
	}
	return formNumber
}
