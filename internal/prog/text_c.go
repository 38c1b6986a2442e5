package prog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// CWriter turns calls into C statements, in the terms of executor/standalone.h. One writer serves all
// the programs of a file.
type CWriter struct {
	// Constants holds the names that the statements use, and Variables the first values of r0, r1 and so on.
	Constants map[string]uint64
	Variables []uint64

	target *Target
	used   map[*Arg]bool
	names  map[*Arg]string
	// guard is set if the program may unmap its own memory.
	guard bool
	lines []string
}

// Calls returns the statements of each call of a program.
func (w *CWriter) Calls(p *Prog) (calls [][]string) {
	if w.Constants == nil {
		w.Constants = map[string]uint64{}
		w.names = map[*Arg]string{}
	}
	w.target, w.used = p.Target, p.usedSources()
	_, w.guard = p.Footprint()
	for _, c := range p.Calls {
		w.lines = []string{"// " + cName(c.Meta.Name)}
		w.call(c)
		calls = append(calls, w.lines)
	}
	return calls
}

var (
	notInName = regexp.MustCompile(`[^\w$]`)
	// A shorter name, or one in lower case, could be a helper's.
	cIdentifier = regexp.MustCompile(`^_*[A-Z](?:\w*_\w+|\w{7,})$|^SIG[A-Z0-9]+$`)
)

func cName(name string) string { return notInName.ReplaceAllString(name, "_") }

func (w *CWriter) line(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func (w *CWriter) access(statement, comment string) {
	if w.guard {
		statement = "GUARDED(" + statement + ")"
	}
	w.line("%s;%s", statement, comment)
}

func (w *CWriter) define(a *Arg) string {
	w.names[a] = fmt.Sprint("r", len(w.Variables))
	w.Variables = append(w.Variables, a.Type.(*ResourceType).Resource.Values[0])
	return w.names[a]
}

func (w *CWriter) call(c *Call) {
	outputs := new(stores).eachStore(c, w.used, w.store)
	for _, sum := range c.checksums() {
		var terms []string
		for _, part := range sum.chunks {
			if part.kind == chunkConst {
				terms = append(terms, fmt.Sprintf("%#xUL", part.operand))
			} else {
				terms = append(terms, fmt.Sprintf("sum_words(MEMORY(%#x), %d)", part.operand, part.size))
			}
		}
		w.access(fmt.Sprintf("FIELD(16, %#x) = checksum_of(%s)", sum.address, strings.Join(terms, " + ")), "")
	}
	callee, macro, most := "__NR_"+cName(c.Meta.CallName), "CALL", 6
	if c.Meta.Pseudo {
		callee = cName(c.Meta.CallName)
		macro = "PSEUDO"
		most = MaxArgs
	} else if w.Constants[callee] = c.Meta.NR; slices.Contains([]string{"clone", "clone3", "fork", "vfork"},
		c.Meta.CallName) {
		macro = "CLONE"
	}
	args := []string{callee}
	for _, a := range c.Args[:min(len(c.Args), most)] {
		args = append(args, inByteOrder(a, w.value(a)))
	}
	if len(args) == 1 {
		args = append(args, "0")
	}
	w.invoke(c, macro+"("+strings.Join(args, ", ")+")", outputs)
}

func (w *CWriter) invoke(c *Call, invocation string, outputs []output) {
	if c.Props.FailNth != 0 {
		w.line("fault_fd = arm_fault(%d);", c.Props.FailNth)
	}
	switch returns := w.used[c.Ret]; {
	case !returns && len(outputs) == 0:
		w.line("%s;", invocation)
	case len(outputs) == 0 && c.Meta.Ret.Resource.Values[0] == ^uint64(0):
		w.line("%s = %s;", w.define(c.Ret), invocation)
	default:
		w.line("outcome = %s;", invocation)
		if returns {
			w.line("if (outcome != -1) %s = outcome;", w.define(c.Ret))
		}
		for _, out := range outputs {
			w.access(fmt.Sprintf("if (outcome != -1) %s = FIELD(%d, %#x)",
				w.define(out.arg), 8*min(out.arg.Size(), 8), out.address), "")
		}
	}
	if c.Props.Rerun != 0 {
		w.line("for (int i = 0; i < %d; i++)", c.Props.Rerun)
		w.line("\t%s;", invocation)
	}
	if c.Props.FailNth != 0 {
		w.line("disarm_fault(fault_fd);")
	}
}

func (w *CWriter) store(a *Arg, at place) {
	address, comment := at.address(), ""
	if len(at.parents) > 0 {
		parent := at.parents[len(at.parents)-1]
		if t, ok := parent.Type.(*StructType); ok && slices.Contains(parent.Inner, a) {
			comment = " // " + cName(t.Fields[slices.Index(parent.Inner, a)].Name)
		}
	}
	_, isBuffer := a.Type.(*BufferType)
	scalar, isScalar := a.Type.(Scalar)
	switch {
	case isBuffer && strings.Trim(a.Data, "\x00") == "":
		w.access(fmt.Sprintf("memset(MEMORY(%#x), 0, %d)", address, len(a.Data)), comment)
	case isBuffer:
		w.access(fmt.Sprintf("memcpy(MEMORY(%#x), %s, %d)", address, cString(a.Data), len(a.Data)), comment)
	case isScalar && scalar.Int().Format > FormatBigEndian:
		base := map[Format]int{FormatDecimal: 10, FormatHex: 16, FormatOctal: 8}[scalar.Int().Format]
		w.access(fmt.Sprintf("store_text(MEMORY(%#x), %d, %d, %s)", address, a.Size(), base, w.value(a)), comment)
	case isScalar && scalar.Int().BitLength != 0:
		t := scalar.Int()
		w.access(fmt.Sprintf("store_bits(MEMORY(%#x), %d, %t, %d, %d, %s)",
			address, t.Size, t.Format == FormatBigEndian, t.BitOffset, t.BitLength, w.value(a)), comment)
	default:
		value := inByteOrder(a, w.value(a))
		if size := a.Size(); size < 8 && (!isScalar || a.Val>>(8*size) != 0) {
			value = fmt.Sprintf("(uint%d_t)(%s)", 8*size, value)
		}
		w.access(fmt.Sprintf("FIELD(%d, %#x) = %s", 8*a.Size(), address, value), comment)
	}
}

func inByteOrder(a *Arg, value string) string {
	if scalar, ok := a.Type.(Scalar); ok && scalar.Int().Format == FormatBigEndian && a.Size() > 1 {
		return fmt.Sprintf("htobe%d(%s)", 8*a.Size(), value)
	}
	return value
}

func (w *CWriter) value(a *Arg) string {
	value := a.Val
	switch t := a.Type.(type) {
	case *PtrType, *VmaType:
		if !a.IsSpecial() {
			return fmt.Sprintf("AT(%#x)", a.Val)
		}
		value = specialPointers[a.Val]
	case *ProcType:
		value += t.Start
		if a.Val == everyProc {
			value = 0
		}
	case *ResourceType:
		if a.Source != nil {
			return w.result(a)
		}
	case *ConstType, *FlagsType:
		if names, ok := w.named(a); ok {
			return names
		}
	}
	return fmt.Sprintf("%#x", value)
}

func (w *CWriter) result(a *Arg) string {
	text := w.names[a.Source]
	if a.Aux != 0 {
		text += fmt.Sprintf(" / %#x", a.Aux)
	}
	if a.Val != 0 {
		text += fmt.Sprintf(" + %#x", a.Val)
	}
	return text
}

// named words a value with the names of its constants, if all are safe to define as macros.
func (w *CWriter) named(a *Arg) (string, bool) {
	text := textWriter{consts: w.target.Consts}
	text.arg(a)
	terms := strings.Split(string(text.out), "|")
	for _, term := range terms {
		if value, known := w.target.Consts[term]; known && cIdentifier.MatchString(term) {
			w.Constants[term] = value
		} else if known {
			return "", false
		}
	}
	return strings.Join(terms, " | "), true
}

// cString returns a literal, in lines if it is long. Its own NUL serves as the data's last.
func cString(data string) string {
	const bytesPerLine = 64
	var text strings.Builder
	for i, c := range []byte(strings.TrimSuffix(data, "\x00")) {
		if i > 0 && i%bytesPerLine == 0 {
			text.WriteString("\"\n\t       \"")
		}
		if c < ' ' || c > '~' || strings.IndexByte(`"\?`, c) >= 0 {
			fmt.Fprintf(&text, `\%03o`, c)
		} else {
			text.WriteByte(c)
		}
	}
	return `"` + text.String() + `"`
}
