package syzlang

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
)

// file is one parsed description file.
type file struct {
	name  string
	lines []string

	arches               []string
	automatic, noExtract bool
	includes, incdirs    []string
	defines              []Define
	// extra holds the constants of "_ = A, B" lines.
	extra []*node
	decls []*decl
}

func (f *file) stem() string { return strings.TrimSuffix(filepath.Base(f.name), ".txt") }

func (f *file) supports(arch string) bool { return f.arches == nil || slices.Contains(f.arches, arch) }

type pos struct {
	file      *file
	line, col int
}

func (p pos) String() string { return fmt.Sprintf("%s:%d", p.file.name, p.line) }

func (p pos) errorf(hint, format string, args ...any) *diag.Error {
	return &diag.Error{
		File: p.file.name, Line: p.line, Col: p.col,
		Message: fmt.Sprintf(format, args...), Source: p.file.lines[p.line-1], Hint: hint,
	}
}

type nodeKind uint8

const (
	nodeName nodeKind = iota
	nodeNumber
	nodeString
	nodeOperator // text is the operator and args its two sides
)

// node is a type, an attribute or an argument of either: text:colon[0]:colon[1][args...].
type node struct {
	pos
	kind  nodeKind
	text  string
	value uint64
	colon []*node
	args  []*node
}

func (n *node) is(name string) bool { return n.kind == nodeName && n.text == name }

// symbol returns the name by which n gives a constant, or "" for a plain number.
func (n *node) symbol() string {
	if n.kind != nodeName {
		return ""
	}
	return n.text
}

// bare reports whether n is one name, number or string with nothing after it.
func (n *node) bare() bool { return len(n.args) == 0 && len(n.colon) == 0 }

// spell writes n in one canonical way, which names the instances of a template.
func (n *node) spell(b *strings.Builder) {
	switch n.kind {
	case nodeNumber:
		b.WriteString(strconv.FormatUint(n.value, 10))
	case nodeString:
		b.WriteString(strconv.Quote(n.text))
	default:
		b.WriteString(n.text)
	}
	for _, part := range n.colon {
		b.WriteByte(':')
		part.spell(b)
	}
	separator := "["
	for _, arg := range n.args {
		// Templates that double their argument would otherwise spell out gigabytes.
		if b.Len() > maxInstanceName {
			return
		}
		b.WriteString(separator)
		arg.spell(b)
		separator = ", "
	}
	if len(n.args) > 0 {
		b.WriteByte(']')
	}
}

type field struct {
	pos
	name  string
	typ   *node
	attrs []*node
}

type declKind uint8

const (
	declCall declKind = iota
	declResource
	declSet
	declStruct
	declUnion
	declAlias
)

// decl is a top-level declaration. Structs, unions and aliases with params are templates.
type decl struct {
	pos
	kind   declKind
	name   string
	params []string
	// typ is a call's return type, a resource's base or what an alias stands for.
	typ    *node
	values []*node
	fields []field
	attrs  []*node
}
