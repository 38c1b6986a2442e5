package ioctls

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// source is a preprocessed input, as far as tokens can tell.
type source struct {
	// macros holds the last definition of each name, even one that was undefined after its use.
	macros map[string]*macro
	// defined holds the macros in the order of their definitions.
	defined []*macro
	// text holds the code of each file, and own that of the input and its local headers.
	text      map[string]*strings.Builder
	own       tokens
	ownFiles  []string
	functions map[string]*function
	// ordered holds the functions in the order of their definitions.
	ordered []*function
	// fileOperations is what ioctlHandlers has found.
	fileOperations map[string]*function
	steps          int
}

// Code can be shaped so that each of many commands reaches all of it.
const maxSteps = 20_000_000

// spend counts the tokens that are read, and panics with a tooComplex after too many.
func (s *source) spend(code tokens) {
	s.steps += len(code)
	if s.steps > maxSteps {
		panic(tooComplex("its code is too large to follow"))
	}
}

type macro struct {
	name, file, body string
	// params is nil for a macro without brackets.
	params []string
	own    bool
	// command caches whether the macro expands to _IOC.
	command *bool
}

type function struct {
	name   string
	params []tokens
	body   tokens
	// dispatch is nil unless the function tells commands apart.
	dispatch *dispatch
}

// param returns the name of a parameter, or "".
func (f *function) param(i int) string {
	if i < 0 || i >= len(f.params) {
		return ""
	}
	return f.params[i].at(len(f.params[i]) - 1)
}

var (
	directive  = regexp.MustCompile(`^#( \d+ "|define |undef |pragma |ident )`)
	lineMarker = regexp.MustCompile(`^# \d+ (".*")`)
	definition = regexp.MustCompile(`^#define (\w+)(\([^)]*\))?`)
)

// isDirective tells the preprocessor's lines from those of a comment that start with "#".
func isDirective(line string) bool { return line[0] == '#' && directive.MatchString(line) }

func readSource(preprocessed string, owns func(file string) bool) *source {
	s := &source{
		macros: map[string]*macro{}, text: map[string]*strings.Builder{"": {}}, functions: map[string]*function{},
	}
	var file string
	var own bool
	var ownText strings.Builder
	for line := range strings.Lines(preprocessed) {
		if !isDirective(line) {
			s.text[file].WriteString(line)
			if own {
				ownText.WriteString(line)
			}
		} else if marked, ok := markedFile(line); ok {
			file = marked
			own = owns(file)
			if s.text[file] == nil {
				s.text[file] = new(strings.Builder)
				if own {
					s.ownFiles = append(s.ownFiles, file)
				}
			}
		} else if head := definition.FindStringSubmatch(line); head != nil {
			m := &macro{name: head[1], file: file, body: strings.TrimSpace(line[len(head[0]):]), own: own}
			if head[2] != "" {
				m.params = strings.Split(strings.Trim(head[2], "()"), ",")
			}
			s.macros[m.name], s.defined = m, append(s.defined, m)
		}
	}
	s.defined = slices.DeleteFunc(s.defined, func(m *macro) bool { return s.macros[m.name] != m })
	s.own = tokenize(ownText.String())
	s.findFunctions()
	return s
}

func (s *source) findFunctions() {
	for i := 0; i < len(s.own); {
		inside, next := s.own.group(i)
		if s.own[i] == "(" && isName(s.own.at(i-1)) && s.own.at(next) == "{" {
			f := &function{name: s.own[i-1], params: inside.split()}
			f.body, next = s.own.group(next)
			s.functions[f.name], s.ordered = f, append(s.ordered, f)
		}
		i = next
	}
}

// Real macros refer to others only a few deep.
const maxMacroDepth = 32

// isCommand reports whether a macro builds an ioctl's number, itself or through others.
func (s *source) isCommand(m *macro, depth int) bool {
	if m == nil || depth > maxMacroDepth {
		return false
	}
	if m.command == nil {
		m.command = new(bool)
		body := tokenize(m.body)
		for body.at(0) == "(" {
			body = body[1:]
		}
		// Only the head counts: _IOC_NR(COMMAND) is no command.
		*m.command = m.name == "_IOC" || s.isCommand(s.macros[body.at(0)], depth+1)
	}
	return *m.command
}

// literal returns the string that an expression of literals and macros stands for, or "".
func (s *source) literal(expression tokens) string {
	var text string
	for steps := 0; len(expression) > 0; steps++ {
		head, m := expression[0], s.macros[expression[0]]
		expression = expression[1:]
		part, err := strconv.Unquote(head)
		switch {
		case steps > maxMacroDepth:
			return ""
		case m != nil && m.params == nil:
			expression = slices.Concat(tokenize(m.body), expression)
		case head[0] == '"' && err == nil:
			text += part
		case head != "(" && head != ")":
			return ""
		}
	}
	return text
}

// withoutCode returns preprocessed text in which only the definitions of types are left of one file.
func withoutCode(preprocessed, file string, s *source) string {
	var kept strings.Builder
	inFile := false
	for line := range strings.Lines(preprocessed) {
		if name, ok := markedFile(line); ok {
			inFile = name == file
		}
		if !inFile || isDirective(line) {
			kept.WriteString(line)
		}
	}
	ts := tokenize(s.text[file].String())
	for i, start := 0, 0; i < len(ts); {
		endsFunction := ts[i] == "{" && ts.at(i-1) == ")"
		last := ts[i]
		_, i = ts.group(i)
		if last != ";" && !endsFunction {
			continue
		}
		declaration := ts[start:i]
		isType := slices.Contains([]string{"struct", "union", "enum"}, declaration[0]) &&
			(declaration.at(1) == "{" || declaration.at(2) == "{")
		start = i
		if !endsFunction && (isType || declaration[0] == "typedef") {
			kept.WriteString(strings.Join(declaration, " ") + "\n")
		}
	}
	return kept.String()
}

// markedFile returns the file that the following lines are from, if a line says so.
func markedFile(line string) (string, bool) {
	if !strings.HasPrefix(line, "# ") {
		return "", false
	}
	marker := lineMarker.FindStringSubmatch(line)
	if marker == nil {
		return "", false
	}
	file, _ := strconv.Unquote(marker[1])
	return filepath.Clean(file), true
}
