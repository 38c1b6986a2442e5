package llm

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"longtail/internal/prog"
)

// grammar builds a GBNF grammar, as llama.cpp's grammars/README.md defines it, from calls' types.
type grammar struct {
	rules []string
	names map[ruleKey]string
}

type ruleKey struct {
	typ prog.Type
	dir prog.Dir
}

// Past these, a value is left to its default: a large grammar makes decoding slow.
const maxRules, maxGrammarDepth, maxOptions = 300, 6, 8

const basicRules = `number ::= "0x" [0-9a-f]{1,8}
variable ::= "r" [0-5]
hex ::= "\"" ([0-9a-f] [0-9a-f]){1,32} "\""
text ::= "'" [a-z0-9_.]{1,16} "\\x00'"
file ::= "'./file" [01] "\\x00'" | "'.\\x00'"
`

// grammarFor allows a few of the helpers, and then the target.
func grammarFor(helpers []*prog.Syscall, target *prog.Syscall) string {
	g := &grammar{names: map[ruleKey]string{}}
	root := g.call(target)
	var before []string
	for _, call := range helpers {
		before = append(before, g.call(call))
	}
	if len(before) > 0 {
		root = "(" + strings.Join(before, " | ") + "){0,5} " + root
	}
	return "root ::= " + root + "\n" + basicRules + strings.Join(g.rules, "\n") + "\n"
}

func (g *grammar) rule(body string) string {
	name := fmt.Sprint("rule", len(g.rules))
	g.rules = append(g.rules, name+" ::= "+body)
	return name
}

func (g *grammar) call(call *prog.Syscall) string {
	body := strconv.Quote(call.Name+"(") + " " + g.fields(call.Args, prog.DirIn, 0) + ` ")\n"`
	if call.Ret != nil {
		body = `variable " = " ` + body
	}
	return g.rule(body)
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
		if depth > maxGrammarDepth || len(g.rules) > maxRules {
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
		if dir == prog.DirOut {
			return `"<" variable "=>0x0"`
		}
		return fmt.Sprintf(`variable | "%#x"`, t.Resource.Values[0])
	case *prog.VmaType:
		return `"&(0x7f0000ff" [0-9a-b] "000/0x" [1-4] "000)=nil"`
	case *prog.PtrType:
		return `"0x0" | "&AUTO=" ` + g.value(t.Elem, t.ElemDir, depth)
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
