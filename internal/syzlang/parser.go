package syzlang

import (
	"slices"
	"strings"

	"longtail/internal/diag"
)

// maxNesting bounds how deep types nest, in the text and after templates are expanded.
const maxNesting = 200

type parser struct {
	scanner
	depth int
}

// parse reads one description file. It stops at the first syntax error.
func parse(source Source) (f *file, err *diag.Error) {
	f = &file{name: source.Name, lines: splitLines(source.Text)}
	p := &parser{scanner: scanner{file: f}}
	return f, diag.Catch[*diag.Error](func() {
		for p.nextLine() {
			p.declaration()
			p.expectEnd()
		}
	})
}

func (p *parser) declaration() {
	f, d := p.file, &decl{pos: p.pos()}
	d.name = p.name()
	switch next := p.peek(); {
	case d.name == "include" && p.accept("<"):
		f.includes = append(f.includes, p.until('>'))
		return
	case d.name == "incdir" && p.accept("<"):
		f.incdirs = append(f.incdirs, p.until('>'))
		return
	case d.name == "define" && isNameStart(next):
		p.define()
		return
	case d.name == "meta" && isNameStart(next):
		p.meta()
		return
	case d.name == "_" && p.accept("="):
		f.extra = append(f.extra, p.list(p.atom)...)
		return
	case d.name == "resource" && isNameStart(next):
		p.resource(d)
	case d.name == "type" && isNameStart(next):
		p.typedef(d)
	case p.accept("="):
		d.kind, d.values = declSet, p.list(p.atom)
	case next == '(':
		p.call(d)
	case next == '{' || next == '[':
		p.aggregate(d)
	default:
		hint := diag.DidYouMean(d.name,
			slices.Values([]string{"include", "incdir", "define", "meta", "resource", "type"}))
		if hint == "" || strings.Contains(hint, " "+d.name+"?") {
			p.unexpected(`"(", "=", "{" or "["`)
		}
		panic(d.errorf(hint, "unknown declaration %q", d.name))
	}
	f.decls = append(f.decls, d)
}

func (p *parser) define() {
	name := p.name()
	if p.atEnd() {
		p.unexpected("a C expression")
	}
	value, _, _ := strings.Cut(p.text[p.at:], " #")
	p.file.defines = append(p.file.defines, Define{Name: name, Value: strings.TrimSpace(value)})
	p.at = len(p.text)
}

func (p *parser) meta() {
	switch n := p.term(); n.text {
	case "arches":
		for _, arch := range n.args {
			p.file.arches = append(p.file.arches, arch.text)
		}
	case "automatic":
		p.file.automatic = true
	case "noextract":
		p.file.noExtract = true
	default:
		panic(n.errorf("the choices are arches, automatic and noextract", "unknown meta %q", n.text))
	}
}

func (p *parser) resource(d *decl) {
	d.kind, d.pos = declResource, p.pos()
	d.name = p.name()
	p.expect("[")
	d.typ = p.term()
	p.expect("]")
	if p.accept(":") {
		d.values = p.list(p.atom)
	}
}

func (p *parser) typedef(d *decl) {
	d.pos = p.pos()
	d.name = p.name()
	if p.accept("[") {
		for more := true; more; more = p.accept(",") {
			d.params = append(d.params, p.name())
		}
		p.expect("]")
	}
	if next := p.peek(); next == '{' || next == '[' {
		p.aggregate(d)
		return
	}
	d.kind, d.typ = declAlias, p.term()
}

func (p *parser) call(d *decl) {
	d.kind = declCall
	p.expect("(")
	for !p.accept(")") {
		d.fields = append(d.fields, p.field())
		if p.peek() != ')' && !p.accept(",") {
			p.unexpected(`"," or ")"`)
		}
	}
	if isNameStart(p.peek()) {
		d.typ = p.term()
	}
	d.attrs = p.attributes("(", ")")
}

func (p *parser) aggregate(d *decl) {
	closing := "}"
	d.kind = declStruct
	if !p.accept("{") {
		p.expect("[")
		d.kind = declUnion
		closing = "]"
	}
	for {
		p.expectEnd()
		if !p.nextLine() {
			panic(d.errorf("add a line with "+closing, "%s is never closed", d.name))
		}
		if p.accept(closing) {
			break
		}
		d.fields = append(d.fields, p.field())
	}
	d.attrs = p.attributes("[", "]")
}

func (p *parser) field() field {
	f := field{pos: p.pos()}
	f.name = p.name()
	f.typ = p.term()
	f.attrs = p.attributes("(", ")")
	return f
}

func (p *parser) attributes(opening, closing string) []*node {
	if !p.accept(opening) {
		return nil
	}
	attrs := p.list(p.term)
	p.expect(closing)
	return attrs
}

func (p *parser) list(item func() *node) []*node {
	items := []*node{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

// operators lists the operators of conditions, loosest first.
var operators = [][]string{{"||"}, {"==", "!="}, {"&"}}

func (p *parser) expression() *node { return p.binary(0) }

func (p *parser) binary(level int) *node {
	if level == len(operators) {
		return p.term()
	}
	left := p.binary(level + 1)
	for operands := 0; ; operands++ {
		at := p.pos()
		i := slices.IndexFunc(operators[level], p.accept)
		if i < 0 {
			return left
		}
		if operands > maxNesting {
			panic(at.errorf("", "a condition has more than %d operators", maxNesting))
		}
		left = &node{pos: at, kind: nodeOperator, text: operators[level][i], args: []*node{left, p.binary(level + 1)}}
	}
}

func (p *parser) term() *node {
	p.depth++
	if p.depth > maxNesting {
		panic(p.pos().errorf("", "types nest more than %d deep", maxNesting))
	}
	defer func() { p.depth-- }()
	if p.accept("(") {
		n := p.expression()
		p.expect(")")
		return n
	}
	n := p.atom()
	for p.accept(":") {
		n.colon = append(n.colon, p.atom())
	}
	if p.accept("[") {
		n.args = p.list(p.expression)
		if !p.accept("]") {
			p.unexpected(`"," or "]"`)
		}
	}
	return n
}
