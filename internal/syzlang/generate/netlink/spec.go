package netlink

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"longtail/internal/diag"
)

// spec holds the parts of a specification that shape a request.
type spec struct {
	Name, Protocol word
	Protonum       *uint8
	Version        *uint8
	Definitions    []definition
	AttributeSets  []attributeSet `yaml:"attribute-sets"`
	SubMessages    []subMessage   `yaml:"sub-messages"`
	Operations     struct {
		EnumModel   word `yaml:"enum-model"`
		FixedHeader word `yaml:"fixed-header"`
		List        []operation
	}
}

// word is a scalar and its place in the file.
type word struct {
	text      string
	line, col int
}

func (w *word) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: expected a name or a number", n.Line)
	}
	*w = word{n.Value, n.Line, n.Column}
	return nil
}

type definition struct {
	Name, Type, Value word
	ValueStart        word `yaml:"value-start"`
	NamePrefix        word `yaml:"name-prefix"`
	Entries           []entry
	Members           []attribute
}

// entry is a member of an enum: a name, or a mapping that may give a value too.
type entry struct{ Name, Value word }

func (e *entry) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		return n.Decode(&e.Name)
	}
	type mapping entry
	return n.Decode((*mapping)(e))
}

type attributeSet struct {
	Name       word
	SubsetOf   word `yaml:"subset-of"`
	Attributes []attribute
}

// attribute is an attribute, or a member of a struct.
type attribute struct {
	Name, Type, Value, Enum, Struct, Selector, Len word

	SubType     word   `yaml:"sub-type"`
	Nested      word   `yaml:"nested-attributes"`
	SubMessage  word   `yaml:"sub-message"`
	ByteOrder   string `yaml:"byte-order"`
	DisplayHint string `yaml:"display-hint"`
	Multi       bool   `yaml:"multi-attr"`
	EnumAsFlags bool   `yaml:"enum-as-flags"`
	Checks      checks

	id uint64
}

type checks struct {
	Min, Max  word
	FlagsMask word `yaml:"flags-mask"`
	MinLen    word `yaml:"min-len"`
	MaxLen    word `yaml:"max-len"`
	ExactLen  word `yaml:"exact-len"`
}

type subMessage struct {
	Name    word
	Formats []format
}

type format struct {
	Value        word
	FixedHeader  word `yaml:"fixed-header"`
	AttributeSet word `yaml:"attribute-set"`
}

type operation struct {
	Name, Value  word
	AttributeSet word `yaml:"attribute-set"`
	FixedHeader  word `yaml:"fixed-header"`
	// Do and Dump stay nodes, since a key with nothing after it still declares a request.
	Do, Dump yaml.Node
}

type exchange struct {
	Request struct {
		Value      word
		Attributes []word
	}
}

// The kernel's largest specification has under 20,000 nodes, 10 deep.
const (
	maxNodes = 200_000
	maxDepth = 50
)

func (g *generator) parse(text string) {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		g.failYAML(err)
	}
	budget := maxNodes
	g.measure(&root, 0, &budget)
	g.decode(&root, &g.spec)
	if g.Name.text == "" || len(g.Operations.List) == 0 {
		g.fail(word{}, "it needs name and operations, as the files in Documentation/netlink/specs have",
			"this is no netlink specification")
	}
}

// measure follows aliases, which can make a small file stand for a huge or endless one.
func (g *generator) measure(n *yaml.Node, depth int, budget *int) {
	at := word{line: n.Line, col: n.Column}
	if depth > maxDepth {
		g.fail(at, "does an alias refer to itself?", "this nests more than %d deep", maxDepth)
	}
	*budget--
	if *budget < 0 {
		g.fail(at, "split it, or use fewer aliases", "the specification expands to more than %d parts", maxNodes)
	}
	if n.Alias != nil {
		g.measure(n.Alias, depth+1, budget)
	}
	for _, child := range n.Content {
		g.measure(child, depth+1, budget)
	}
}

func (g *generator) decode(n *yaml.Node, into any) {
	if n.IsZero() {
		return
	}
	if err := n.Decode(into); err != nil {
		g.failYAML(err)
	}
}

var (
	yamlLine = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?(.*)`)
	yamlKind = regexp.MustCompile(`cannot unmarshal !!(\w+)(.*?) into .*`)
)

func (g *generator) failYAML(err error) {
	message := err.Error()
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		message = yamlKind.ReplaceAllString(mismatch.Errors[0], "the $1$2 does not fit here")
	}
	parts := yamlLine.FindStringSubmatch(message)
	line, _ := strconv.Atoi(parts[1])
	g.fail(word{line: line}, "compare it with the schemas in Documentation/netlink", "%s", parts[2])
}

func (g *generator) problem(at word, hint, format string, args ...any) *diag.Error {
	problem := &diag.Error{
		File: g.path, Line: max(at.line, 1), Col: max(at.col, 1), Message: fmt.Sprintf(format, args...), Hint: hint,
	}
	if problem.Line <= len(g.lines) {
		problem.Source = g.lines[problem.Line-1]
	}
	return problem
}

func (g *generator) fail(at word, hint, format string, args ...any) {
	panic(g.problem(at, hint, format, args...))
}

var limitName = regexp.MustCompile(`^([us])(8|16|32|64)-(min|max)$`)

// number reads a literal, a limit such as u32-max or a constant's name, perhaps followed by " - 1".
// It reports false for no word, and for a name that only C knows.
func (g *generator) number(w word) (int64, bool) {
	text, lessOne := strings.CutSuffix(w.text, " - 1")
	if d := g.definitions[text]; d != nil {
		text = d.Value.text
	}
	value, err := strconv.ParseInt(text, 0, 64)
	if limit := limitName.FindStringSubmatch(text); limit != nil {
		bits, _ := strconv.Atoi(limit[2])
		low, high := limits(bits, limit[1] == "s")
		value = map[string]int64{"min": low, "max": high}[limit[3]]
		err = nil
	} else if large, largeErr := strconv.ParseUint(text, 0, 64); largeErr == nil {
		value = int64(large)
		err = nil
	}
	if err != nil && w.text != "" {
		g.note(w, "write the number", "%.100q has no value here, and is ignored", w.text)
	}
	if lessOne {
		value--
	}
	return value, err == nil
}

// bounded is number for what must lie from 0 to most.
func (g *generator) bounded(w word, fallback, most uint64) uint64 {
	value, ok := g.number(w)
	if !ok {
		return fallback
	}
	if uint64(value) > most {
		g.fail(w, fmt.Sprintf("it must be from 0 to %d", most), "%d is out of range", value)
	}
	return uint64(value)
}

func limits(bits int, signed bool) (low, high int64) {
	if signed {
		return -1 << (bits - 1), 1<<(bits-1) - 1
	}
	return 0, 1<<bits - 1
}
