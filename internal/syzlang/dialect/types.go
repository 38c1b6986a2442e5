package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// intOfSize turns a number of bytes into a type, and leaves the name of a type alone.
func intOfSize(size string) string {
	if bytes, err := strconv.Atoi(size); err == nil {
		return fmt.Sprint("int", bytes*8)
	}
	return size
}

// split cuts a list at the commas and semicolons that are outside brackets and strings.
func split(list string) (items []string) {
	depth, start, quoted := 0, 0, false
	for i, c := range list + "," {
		switch {
		case c == '"':
			quoted = !quoted
		case quoted && i < len(list):
		case c == '[':
			depth++
		case c == ']':
			depth--
		case (c == ',' || c == ';') && depth <= 0 || i == len(list):
			if item := strings.TrimSpace(list[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

var (
	identifier = regexp.MustCompile(`\b[A-Za-z_]\w*`)
	arithmetic = regexp.MustCompile(`^[\w\s|&^~<>+*/()'-]{1,1000}$`)
	computed   = regexp.MustCompile(`^[^"'\[:]*(?:\||<<|\b0o|\b\d\w*_)[^"'\[:]*$`)
	// Go would take these for octal.
	leadingZeros = regexp.MustCompile(`\b0+(\d)`)
	sizedValues  = regexp.MustCompile(`^\s*([1248])\s*;(.*)\]$`)
)

// evaluate computes a constant expression. Go's syntax for those is the dialect's, but for "~".
func (t *translator) evaluate(expression string) (_ uint64, err error) {
	numbers := identifier.ReplaceAllStringFunc(expression, func(name string) string {
		value, ok := t.consts[name]
		if !ok {
			err = fmt.Errorf("unknown constant %s; declare it above, with const %[1]s = value", name)
		}
		return fmt.Sprint(value)
	})
	if err != nil {
		return 0, err
	}
	numbers = leadingZeros.ReplaceAllString(numbers, "$1")
	if arithmetic.MatchString(expression) {
		result, err := types.Eval(token.NewFileSet(), nil, token.NoPos,
			"("+strings.ReplaceAll(numbers, "~", "^")+") & (1<<64 - 1)")
		if err == nil && result.Value != nil {
			value, _ := constant.Uint64Val(result.Value)
			return value, nil
		}
	}
	return 0, fmt.Errorf("%.80q is no constant expression", expression)
}

// value leaves names and plain numbers to the compiler, and works out the rest.
func (t *translator) value(text string, err *error) string {
	if low, high, isRange := strings.Cut(text, ":"); isRange && !strings.ContainsAny(high, `"':`) {
		return t.value(low, err) + ":" + t.value(high, err)
	}
	if !computed.MatchString(text) {
		return text
	}
	value, problem := t.evaluate(text)
	*err = cmp.Or(*err, problem)
	return fmt.Sprint(value)
}

func (t *translator) values(list string, err *error) string {
	items := split(list)
	for i := range items {
		items[i] = t.value(items[i], err)
	}
	return strings.Join(items, ", ")
}

// ownArgs gives the number of arguments that come before a type's base, which the dialect may leave out.
var ownArgs = map[string]int{
	"const": 1, "flags": 1, "proc": 2, "len": 1, "bytesize": 1, "bytesize2": 1, "bytesize4": 1, "bytesize8": 1,
	"bitsize": 1, "offsetof": 1,
}

const maxBrackets = 200

// typ translates a type, which is a call's argument or lies in memory.
func (t *translator) typ(text string, isArgument bool, err *error) string {
	name, list, hasArgs := strings.Cut(text, "[")
	if strings.Count(text, "[") > maxBrackets {
		*err = errors.New("the type nests too deep")
		return text
	}
	if strings.HasPrefix(text, `"`) || hasArgs && !strings.HasSuffix(list, "]") {
		return text
	}
	name, args := strings.TrimSpace(name), split(strings.TrimSuffix(list, "]"))
	own, based := ownArgs[name]
	switch m := sizedValues.FindStringSubmatch(list); {
	case m != nil && (name == "const" || name == "flags") && !strings.HasPrefix(strings.TrimSpace(m[2]), "int"):
		return fmt.Sprintf("flags[%s, %s]", t.addSet(t.values(m[2], err)), intOfSize(m[1]))
	case name == "glob" && len(args) == 1 && !strings.ContainsAny(args[0], "*?[:"):
		name = t.addPathType()
	case name == "fmt" && len(args) == 2:
		return t.typ(args[1], isArgument, err)
	case name == "text":
		return "buffer[in]"
	case name == "buffer" && len(args) == 1 && !isDirection(args[0]):
		name = "array"
		args = []string{"int8", args[0]}
	case based && len(args) > 0:
		base, isSet := t.setBases[args[0]]
		if isSet && name == "const" {
			name = "flags"
		}
		args[0] = t.value(args[0], err)
		if len(args) == own {
			args = append(args, cmp.Or(base, "intptr"))
		}
	case name == "string" || name == "stringnoz":
		args = t.gatherStrings(args)
	default:
		for i := range args {
			args[i] = t.typ(args[i], false, err)
		}
		// Behind a pointer, a buffer is the bytes themselves.
		if (name == "ptr" || name == "ptr64") && len(args) > 1 && strings.HasPrefix(args[1], "buffer[") {
			args[1] = "array[int8]"
		}
	}
	text = t.value(name, err)
	if hasArgs {
		text += "[" + strings.Join(args, ", ") + "]"
	}
	if isArgument && t.liesInMemory(text) {
		return "ptr[in, " + text + "]"
	}
	return text
}

func isDirection(word string) bool { return word == "in" || word == "out" || word == "inout" }

// liesInMemory holds for the translated types that an argument can only point to, and for their aliases.
func (t *translator) liesInMemory(text string) bool {
	for range maxBrackets {
		name, _, _ := strings.Cut(text, "[")
		aliased, isAlias := t.aliases[name]
		if !isAlias {
			return slices.Contains([]string{"filename", "string", "stringnoz", "array", "glob", pathType}, name)
		}
		// An error is reported at the alias's own line.
		text = t.typ(aliased, false, new(error))
	}
	return false
}
