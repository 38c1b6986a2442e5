// Package dialect turns syzkaller-rust's description files, which are not valid syzlang, into
// syzlang. Each line stays where it was, so the compiler's errors point at the user's own lines.
package dialect

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/syzlang"
)

// marks matches lines that only the dialect allows.
var marks = regexp.MustCompile(
	`(?m)^[ \t]*(?:const[ \t]+\w+[ \t]*=|(?:constset|flagset|syscall)[ \t]+\w|` +
		`include[ \t]+(?:"|\S+\.txt\b)|resource[ \t]+\w+\[(?:\d|\w+\][ \t]*=)|\w+[ \t]+\w+\[[^#"\n]*;|` +
		`type[ \t]+\w+[ \t]*\{|[\w$]+@\d|[\w$]+\([^#"\n]*(?:;|\)[ \t]*(?:int|void)\b|\w[ \t]+filename[ \t]*[,)]))`)

// Detect reports whether any of the sources is in the dialect.
func Detect(sources []syzlang.Source) bool {
	return slices.ContainsFunc(sources, func(s syzlang.Source) bool {
		return !s.IsConsts() && marks.MatchString(diag.Normalize(s.Text))
	})
}

// Translation is a set of dialect files as syzlang, for syzlang.CompileWithTails.
type Translation struct {
	Sources []syzlang.Source
	// Calls names the calls in the order of their declarations, by which a corpus.json refers to them.
	Calls []string
}

type translator struct {
	Translation
	consts map[string]uint64
	// setBases gives the integer type of each constset and flagset.
	setBases map[string]string
	// aliases gives the text of each type that is another's name.
	aliases        map[string]string
	seen, declared map[string]bool
	// added holds the declarations that have no line in the user's files.
	added []string
}

// Translate translates sources and the files that they include. The dialect has no numbers for
// calls, so those come from numbers, which holds __NR_ constants.
func Translate(sources []syzlang.Source, numbers map[string]uint64) (*Translation, error) {
	t := &translator{
		consts: map[string]uint64{"PAGE_SIZE": 4096, "PTR_SIZE": 8}, setBases: map[string]string{},
		aliases: map[string]string{}, seen: map[string]bool{}, declared: map[string]bool{},
	}
	for name, number := range numbers {
		if strings.HasPrefix(name, "__NR_") {
			t.consts[name] = number
		}
	}
	if err := t.add(sources); err != nil {
		return nil, err
	}
	text := "arches = amd64\n"
	for _, name := range slices.Sorted(maps.Keys(t.consts)) {
		text += fmt.Sprintf("%s = %d\n", name, t.consts[name])
	}
	t.Sources = append(t.Sources, syzlang.Source{Name: "<dialect>.const", Text: text},
		syzlang.Source{Name: "<dialect>.txt", Text: strings.Join(t.added, "\n") + "\n"})
	return &t.Translation, nil
}

func (t *translator) add(sources []syzlang.Source) error {
	values, err := syzlang.Constants(sources, "amd64")
	maps.Copy(t.consts, values)
	for _, source := range sources {
		if name := filepath.Clean(source.Name); err == nil && !source.IsConsts() && !t.seen[name] {
			t.seen[name] = true
			err = t.file(source)
		}
	}
	return err
}

var (
	includeLine  = regexp.MustCompile(`^include\s+"?([^"<][^"]*)"?$`)
	headerLine   = regexp.MustCompile(`^(?:incdir\s+"|include\s+"<)`)
	constLine    = regexp.MustCompile(`^(?:const|define)\s+(\w+)\s*[=\s]\s*(.+)$`)
	setLine      = regexp.MustCompile(`^(?:(?:constset|flagset)\s+)?(\w+)(?:\[(\d+)\])?\s*=(.*)$`)
	resourceLine = regexp.MustCompile(`^resource\s+(\w+)\[(\w+)\]\s*(?:[=:](.*))?$`)
	openingLine  = regexp.MustCompile(`^(?:type\s+)?([\w$]+)(\[.*\])?\s*([{\[])$`)
	aliasLine    = regexp.MustCompile(`^type\s+([\w$]+)(\[[^\]]*\])?\s+(.+)$`)
	callLine     = regexp.MustCompile(
		`^(?:syscall\s+)?([\w$]+)(?:@\w+)?\s*(?:->\s*(\w+)\s*)?\(([^()]*)\)\s*(\w+)?\s*(\(.*\))?$`)
	fieldLine = regexp.MustCompile(`^(\w+)\s+(.+?)\s*(\([^()]*\))?$`)
	code      = regexp.MustCompile(`^(?:"[^"]*"|'.'|[^#])*`)
	attrGap   = regexp.MustCompile(`\)\s*\(`)
	keptAttr  = regexp.MustCompile(`\b(?:packed|varlen|(?:size|align)\[\w+\])`)
)

// block is the struct or union that is open.
type block struct {
	opening string
	// repeated is set if an earlier file has declared it; each file of a directory stands alone.
	repeated bool
}

func (t *translator) file(source syzlang.Source) error {
	originals := strings.Split(diag.Normalize(source.Text), "\n")
	lines := make([]string, len(originals))
	for i, original := range originals {
		lines[i] = strings.TrimSpace(code.FindString(original))
	}
	errorAt := func(index int, err error) error {
		return &diag.Error{File: source.Name, Line: index + 1, Col: 1, Message: err.Error(), Source: originals[index]}
	}
	if err := t.include(source.Name, lines, errorAt); err != nil {
		return err
	}
	t.lookAhead(lines)
	var open *block
	for i, line := range lines {
		var err error
		switch {
		case line == "":
		case open != nil:
			line, open, err = t.inBlock(line, open)
		case includeLine.MatchString(line) || headerLine.MatchString(line):
			line = ""
		default:
			line, open, err = t.declaration(line)
		}
		if err != nil {
			return errorAt(i, err)
		}
		lines[i] = line
	}
	t.Sources = append(t.Sources, syzlang.Source{Name: source.Name, Text: strings.Join(lines, "\n")})
	return nil
}

// include translates the files that a file includes. Their calls come first, wherever the line stands.
func (t *translator) include(name string, lines []string, errorAt func(int, error) error) error {
	inBlock := false
	for i, line := range lines {
		inBlock = openingLine.MatchString(line) || inBlock && !closesBlock(line)
		m := includeLine.FindStringSubmatch(line)
		if m == nil || inBlock {
			continue
		}
		path := m[1]
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(name), path)
		}
		included, err := syzlang.ReadPath(path)
		if err != nil {
			return errorAt(i, err)
		}
		if err := t.add(included); err != nil {
			return err
		}
	}
	return nil
}

// lookAhead notes the constants, sets and aliases, which may be used above their declarations.
func (t *translator) lookAhead(lines []string) {
	for _, line := range lines {
		if m := constLine.FindStringSubmatch(line); m != nil {
			_, known := t.consts[m[1]]
			// An error is reported when the line's turn comes.
			if value, err := t.evaluate(m[2]); err == nil && !known {
				t.consts[m[1]] = value
			}
		} else if m := setLine.FindStringSubmatch(line); m != nil {
			t.setBases[m[1]] = intOfSize(cmp.Or(m[2], plainSetSize))
		} else if m := aliasLine.FindStringSubmatch(line); m != nil && m[2] == "" {
			t.aliases[m[1]] = m[3]
		}
	}
}

// plainSetSize is the bytes of a set that gives no size.
const plainSetSize = "4"

func closesBlock(line string) bool {
	return strings.HasPrefix(line, "}") || strings.HasPrefix(line, "]")
}

// define sets a constant. A define may be C that only a compiler understands, and then it has no value.
func (t *translator) define(line, name, expression string) error {
	value, err := t.evaluate(expression)
	if err == nil {
		t.consts[name] = value
	} else if strings.HasPrefix(line, "define") {
		return nil
	}
	return err
}

// isFirst reports whether a name is new, and marks it as declared.
func (t *translator) isFirst(kind, name string) bool {
	first := !t.declared[kind+name]
	t.declared[kind+name] = true
	return first
}

func (t *translator) declaration(line string) (out string, open *block, err error) {
	var kind, name string
	if m := constLine.FindStringSubmatch(line); m != nil {
		return "", nil, t.define(line, m[1], m[2])
	} else if m := resourceLine.FindStringSubmatch(line); m != nil {
		kind, name, out = "type ", m[1], fmt.Sprintf("resource %s[%s]", m[1], intOfSize(m[2]))
		if m[3] != "" {
			out += ": " + t.values(m[3], &err)
		}
	} else if m := setLine.FindStringSubmatch(line); m != nil {
		kind, name, out = "set ", m[1], m[1]+" = "+t.values(m[3], &err)
	} else if m := openingLine.FindStringSubmatch(line); m != nil {
		kind = "type "
		name = m[1]
		out = "type " + m[1] + m[2] + " " + m[3]
		open = (&block{m[3], t.declared[kind+name]})
		if m[2] == "" {
			out = m[1] + " " + m[3]
		}
	} else if m := aliasLine.FindStringSubmatch(line); m != nil {
		kind, name, out = "type ", m[1], "type "+m[1]+m[2]+" "+t.typ(m[3], false, &err)
	} else if m := callLine.FindStringSubmatch(line); m != nil {
		kind, name, out = "call ", m[1], t.call(m, &err)
		if !t.declared[kind+name] {
			t.Calls = append(t.Calls, name)
		}
	} else {
		return line, nil, nil
	}
	if !t.isFirst(kind, name) {
		out = ""
	}
	return out, open, err
}

func (t *translator) inBlock(line string, open *block) (out string, still *block, err error) {
	if closesBlock(line) {
		// A struct's size varies by itself, and other attributes mean nothing in the dialect.
		attrs := slices.DeleteFunc(keptAttr.FindAllString(line, -1), func(attr string) bool {
			return attr != "varlen" && !strings.HasPrefix(attr, "size") && open.opening == "[" ||
				attr == "varlen" && open.opening == "{"
		})
		out = line[:1]
		if len(attrs) > 0 {
			out += " [" + strings.Join(attrs, ", ") + "]"
		}
	} else if m := fieldLine.FindStringSubmatch(line); m != nil {
		out = m[1] + " " + t.typ(m[2], false, &err) + " " + m[3]
		still = open
	} else {
		out = line
		still = open
	}
	if open.repeated {
		out = ""
	}
	return out, still, err
}

func (t *translator) call(m []string, err *error) string {
	var args []string
	for i, arg := range split(m[3]) {
		name := fmt.Sprint("a", i)
		if named := fieldLine.FindStringSubmatch(arg); named != nil && !strings.HasPrefix(named[2], "[") {
			name = named[1]
			arg = named[2]
		}
		args = append(args, name+" "+t.typ(arg, true, err))
	}
	result := m[2] + m[4]
	if result == "int" || result == "void" {
		result = ""
	}
	return fmt.Sprintf("%s(%s) %s %s", m[1], strings.Join(args, ", "), result, attrGap.ReplaceAllString(m[5], ", "))
}
