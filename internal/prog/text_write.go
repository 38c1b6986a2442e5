package prog

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// textBase is the address that program text gives the data area, on every architecture.
const textBase = 0x7f0000000000

// Text returns the program in syzkaller's text form. Nothing is left out, so it parses strictly.
func (p *Prog) Text() string { return p.write(false) }

// NamedText is Text with constants and flags by their names, which syzkaller cannot read.
func (p *Prog) NamedText() string { return p.write(true) }

func (p *Prog) write(named bool) string {
	w := textWriter{used: p.usedSources(), names: map[*Arg]int{}}
	if named {
		w.consts = p.Target.Consts
	}
	for _, c := range p.Calls {
		w.call(c)
	}
	return string(w.out)
}

type textWriter struct {
	out   []byte
	used  map[*Arg]bool
	names map[*Arg]int
	// consts is nil unless constants are written by name.
	consts map[string]uint64
}

func (w *textWriter) text(s string) { w.out = append(w.out, s...) }

func (w *textWriter) printf(format string, args ...any) { w.out = fmt.Appendf(w.out, format, args...) }

func (w *textWriter) hex(value uint64) { w.out = strconv.AppendUint(append(w.out, "0x"...), value, 16) }

func (w *textWriter) define(a *Arg, format string) {
	if w.used[a] {
		id := len(w.names)
		w.names[a] = id
		w.printf(format, id)
	}
}

func (w *textWriter) call(c *Call) {
	w.define(c.Ret, "r%d = ")
	w.text(c.Meta.Name)
	w.list("(", c.Args, ")")
	var props []string
	if c.Props.FailNth != 0 {
		props = append(props, fmt.Sprint("fail_nth: ", c.Props.FailNth))
	}
	if c.Props.Async {
		props = append(props, "async")
	}
	if c.Props.Rerun != 0 {
		props = append(props, fmt.Sprint("rerun: ", c.Props.Rerun))
	}
	if len(props) > 0 {
		w.printf(" (%s)", strings.Join(props, ", "))
	}
	w.text("\n")
}

func (w *textWriter) list(opening string, args []*Arg, closing string) {
	w.text(opening)
	for i, a := range args {
		if i > 0 {
			w.text(", ")
		}
		w.arg(a)
	}
	w.text(closing)
}

func (w *textWriter) arg(a *Arg) {
	switch t := a.Type.(type) {
	case *ResourceType:
		w.resource(a)
	case *PtrType, *VmaType:
		w.pointer(a)
	case *BufferType:
		w.buffer(a, t)
	case *StructType:
		w.list("{", a.Inner, "}")
	case *ArrayType:
		w.list("[", a.Inner, "]")
	case *UnionType:
		w.text("@" + t.Fields[a.Val].Name)
		if option := a.Inner[0].Type.Common(); option.Name != "void" {
			w.text("=")
			w.arg(a.Inner[0])
		}
	case *ConstType:
		if known, ok := w.consts[t.Symbol]; ok && known == a.Val {
			w.text(t.Symbol)
		} else {
			w.hex(a.Val)
		}
	case *FlagsType:
		w.flags(a.Val, t)
	default:
		w.hex(a.Val)
	}
}

// flags writes a value as the names that make it up, and what is left as a number.
func (w *textWriter) flags(value uint64, t *FlagsType) {
	var terms []string
	for i := len(t.Values) - 1; i >= 0 && w.consts != nil; i-- {
		part, name := t.Values[i], t.Symbols[t.Values[i]]
		if known, ok := w.consts[name]; ok && known == part && value&part == part &&
			(part != 0 || value == 0 && terms == nil) {
			terms = append(terms, name)
			value = value &^ part
		}
	}
	slices.Reverse(terms)
	w.text(strings.Join(terms, "|"))
	if terms != nil && value != 0 {
		w.text("|")
	}
	if terms == nil || value != 0 {
		w.hex(value)
	}
}

func (w *textWriter) resource(a *Arg) {
	w.define(a, "<r%d=>")
	if a.Source == nil {
		w.hex(a.Val)
		return
	}
	w.printf("r%d", w.names[a.Source])
	if a.Aux != 0 {
		w.printf("/%d", a.Aux)
	}
	if a.Val != 0 {
		w.printf("+%d", a.Val)
	}
}

func (w *textWriter) pointer(a *Arg) {
	switch {
	case a.IsSpecial():
		w.hex(-a.Val)
	case len(a.Inner) == 0:
		w.printf("&(%#x/%#x)=nil", textBase+a.Val, a.Aux)
	default:
		w.printf("&(%#x)=", textBase+a.Val)
		if a.Inner[0].Type == squashedArray {
			w.text("ANY=")
		}
		w.arg(a.Inner[0])
	}
}

// Shorter runs of trailing zeros are easier to read spelt out than as a size.
const minZeroRun = 8

func (w *textWriter) buffer(a *Arg, t *BufferType) {
	if a.Dir == DirOut {
		w.printf(`""/%d`, a.Val)
		return
	}
	if t.Kind == BufferCompressed {
		w.text(`"$` + base64.StdEncoding.EncodeToString([]byte(a.Data)) + `"`)
		return
	}
	data := a.Data
	if kept := len(strings.TrimRight(data, "\x00")) + 1; len(data)-kept >= minZeroRun {
		data = data[:kept]
	}
	if t.isText() {
		w.quote(data)
	} else {
		w.text(`"` + hex.EncodeToString([]byte(data)) + `"`)
	}
	if len(data) != len(a.Data) && t.Varlen {
		w.printf("/%d", len(a.Data))
	}
}

func (t *BufferType) isText() bool {
	return t.Kind == BufferString || t.Kind == BufferFilename || t.Kind == BufferGlob
}

// Each byte of escapedBytes is written as a backslash and the matching byte of escapeLetters.
const (
	escapedBytes  = "\a\b\f\n\r\t\v'\"\\"
	escapeLetters = `abfnrtv'"\`
)

func (w *textWriter) quote(data string) {
	w.text("'")
	for _, c := range []byte(data) {
		if i := strings.IndexByte(escapedBytes, c); i >= 0 {
			w.out = append(w.out, '\\', escapeLetters[i])
		} else if c < ' ' || c > '~' {
			w.printf(`\x%02x`, c)
		} else {
			w.out = append(w.out, c)
		}
	}
	w.text("'")
}

// Quote returns bytes as a program writes a string.
func Quote(data string) string {
	var w textWriter
	w.quote(data)
	return string(w.out)
}
