package llm

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/prog"
)

// grammar builds a GBNF grammar, as llama.cpp's grammars/README.md defines it, from calls' types.
// A grammar cannot remember variables, so their order is fixed here.
type grammar struct {
	target  *prog.Target
	helpers []*prog.Syscall
	rules   []string
	// defined holds the resources of r0, r1 and so on. The current line defines making, if it is set.
	defined []*prog.Resource
	making  *prog.Resource
	// names holds the rules of the current line.
	names map[ruleKey]string
}

type ruleKey struct {
	typ prog.Type
	dir prog.Dir
}

// Past these, a value is left to its default: a large grammar makes decoding slow.
const maxRulesPerLine, maxGrammarDepth, maxOptions = 100, 6, 8

const basicRules = `number ::= "0x" [0-9a-f]{1,8}
hex ::= "\"" ([0-9a-f] [0-9a-f]){1,32} "\""
text ::= "'" [a-z0-9_.]{1,16} "\\x00'"
file ::= "'./file" [01] "\\x00'" | "'.\\x00'"
`

// grammarFor allows the makers of a call's resources, once or twice, a few other helpers, and the call.
func grammarFor(target *prog.Target, helpers []*prog.Syscall, call *prog.Syscall) string {
	g := &grammar{target: target, helpers: helpers}
	var first, second string
	for _, need := range target.Needs(call) {
		first += g.define(need, len(helpers))
	}
	root := first + "(" + g.ending(call)
	for _, need := range target.Needs(call) {
		second += g.define(need, 0)
	}
	if second != "" {
		root += " | " + second + g.ending(call)
	}
	return "root ::= " + root + ")\n" + basicRules + strings.Join(g.rules, "\n") + "\n"
}

// define returns a choice of lines that make a resource, after those that the first of them needs.
func (g *grammar) define(resource *prog.Resource, depth int) (lines string) {
	makers := slices.DeleteFunc(slices.Clone(g.helpers), func(call *prog.Syscall) bool {
		return !slices.ContainsFunc(g.target.Makes(call), func(made *prog.Resource) bool {
			return made.Is(resource.Name)
		})
	})
	if len(makers) > 0 && depth > 0 && !slices.ContainsFunc(makers, g.isReady) {
		for _, need := range g.target.Needs(makers[0]) {
			if len(g.variables(need)) == 0 {
				lines += g.define(need, depth/2)
			}
		}
	}
	if choice := g.choice(makers, resource); choice != "" {
		g.defined = append(g.defined, resource)
		lines += choice + " "
	}
	return lines
}

func (g *grammar) ending(call *prog.Syscall) string {
	if steps := g.choice(g.helpers, nil); steps != "" {
		return steps + "{0,4} " + g.line(call, nil)
	}
	return g.line(call, nil)
}

func (g *grammar) choice(calls []*prog.Syscall, making *prog.Resource) string {
	var lines []string
	for _, call := range calls {
		if g.isReady(call) {
			lines = append(lines, g.line(call, making))
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return g.rule(strings.Join(lines, " | "))
}

func (g *grammar) isReady(call *prog.Syscall) bool {
	return !slices.ContainsFunc(g.target.Needs(call), func(need *prog.Resource) bool {
		return len(g.variables(need)) == 0
	})
}

// variables returns those that can stand for a resource.
func (g *grammar) variables(resource *prog.Resource) (names []string) {
	for i, defined := range g.defined {
		if defined.Is(resource.Name) || resource.Is(defined.Name) {
			names = append(names, fmt.Sprint("r", i))
		}
	}
	return names
}

func (g *grammar) rule(body string) string {
	name := fmt.Sprint("rule", len(g.rules))
	g.rules = append(g.rules, name+" ::= "+body)
	return name
}

func (g *grammar) line(call *prog.Syscall, making *prog.Resource) string {
	start := call.Name + "("
	g.names = (map[ruleKey]string{})
	g.making = making
	if making != nil && call.Ret != nil && call.Ret.Resource.Is(making.Name) {
		start = fmt.Sprintf("r%d = %s", len(g.defined), start)
		g.making = nil
	}
	return g.rule(strconv.Quote(start) + " " + g.fields(call.Args, prog.DirIn, 0) + ` ")\n"`)
}

func (g *grammar) fields(fields []prog.Field, dir prog.Dir, depth int) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, g.field(f, dir, depth))
	}
	return strings.Join(parts, ` ", " `)
}

func (g *grammar) field(f prog.Field, dir prog.Dir, depth int) string {
	if f.HasDir {
		dir = f.Dir
	}
	return g.value(f.Type, dir, depth)
}

func (g *grammar) value(typ prog.Type, dir prog.Dir, depth int) string {
	key := ruleKey{typ, dir}
	if g.names[key] == "" {
		if depth > maxGrammarDepth || len(g.names) > maxRulesPerLine {
			return `"nil"`
		}
		g.names[key] = g.rule(g.body(typ, dir, depth+1))
	}
	return g.names[key]
}

func (g *grammar) body(typ prog.Type, dir prog.Dir, depth int) string {
	switch t := typ.(type) {
	case *prog.ConstType:
		return strconv.Quote(cmp.Or(t.Symbol, fmt.Sprintf("%#x", t.Value)))
	case *prog.LenType, *prog.CsumType:
		return `"AUTO"`
	case *prog.ProcType:
		return `"0x0"`
	case *prog.FlagsType:
		return `"0x0" | ` + strings.NewReplacer("X", anyOf(flagNames(t))).Replace(`(X) ("|" (X)){0,2}`)
	case *prog.ResourceType:
		return g.resourceBody(t, dir)
	case *prog.VmaType:
		return `"&(0x7f0000ff" [0-9a-b] "000/0x" [1-4] "000)=nil"`
	case *prog.PtrType:
		pointer := `"&AUTO=" ` + g.value(t.Elem, t.ElemDir, depth)
		if t.Optional {
			return `"0x0" | ` + pointer
		}
		return pointer
	case *prog.BufferType:
		return bufferBody(t, dir)
	case *prog.StructType:
		return `"{" ` + g.fields(t.Fields, dir, depth) + ` "}"`
	case *prog.ArrayType:
		if t.Ranged && t.MinLen == t.MaxLen {
			return `"nil"`
		}
		elem := g.value(t.Elem, dir, depth)
		return fmt.Sprintf(`"[" (%s (", " %s){0,2})? "]"`, elem, elem)
	case *prog.UnionType:
		options := []string{`"nil"`}
		for _, f := range t.Fields[:min(len(t.Fields), maxOptions)] {
			options = append(options, strconv.Quote("@"+f.Name+"=")+" "+g.field(f, dir, depth))
		}
		return strings.Join(options, " | ")
	}
	return "number"
}

func (g *grammar) resourceBody(t *prog.ResourceType, dir prog.Dir) string {
	switch variables := g.variables(t.Resource); {
	case dir != prog.DirIn && g.making != nil && t.Resource.Is(g.making.Name):
		return fmt.Sprintf(`"<r%d=>0x0"`, len(g.defined))
	case dir == prog.DirOut:
		return `"0x0"`
	case len(variables) > 0 && !t.Optional:
		return anyOf(variables)
	default:
		return anyOf(append(variables, fmt.Sprintf("%#x", t.Resource.Values[0])))
	}
}

func bufferBody(t *prog.BufferType, dir prog.Dir) string {
	switch {
	case len(t.Values) > 0 && dir != prog.DirOut:
		var choices []string
		for _, value := range t.Values[:min(len(t.Values), maxOptions)] {
			choices = append(choices, prog.Quote(value))
		}
		return anyOf(choices)
	case !t.Varlen || t.Kind == prog.BufferCompressed:
		return `"nil"`
	case dir == prog.DirOut:
		return `"\"\"/" [1-9] [0-9]{0,3}`
	case t.Kind == prog.BufferFilename:
		return "file"
	case t.Kind == prog.BufferString:
		return "text"
	}
	return "hex"
}

func anyOf(literals []string) string {
	var quoted []string
	for _, literal := range literals {
		quoted = append(quoted, strconv.Quote(literal))
	}
	return strings.Join(quoted, " | ")
}
