package prog

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"unicode/utf8"

	"longtail/internal/diag"
)

// Limits on program text.
const (
	// MaxTextSize is syzkaller's cap on one program of a corpus.
	MaxTextSize = 16 << 20
	maxNesting  = 200
	maxValues   = 1 << 20
)

type form uint8

const (
	formNumber   form = iota
	formVariable      // name, with div and number as the addend
	formAuto
	formNil
	formPointer // number is the address unless auto; size is a vma's; items holds the pointee
	formBytes   // data, zero-extended to size if sized
	formStruct
	formArray
	formUnion // name is the option; items holds its value
)

var formNames = [...]string{
	"a number", "a variable", "AUTO", "nil", "a pointer", "a string", "a struct", "an array", "a union",
}

// value is one argument as it is written, before types give it a meaning.
type value struct {
	col           int
	form          form
	defines, name string
	// label is the field that a program under repair says the value is for.
	label string
	// wraps counts the layers that repair has put around the value.
	wraps             int
	number, size, div uint64
	data              string
	items             []*value

	auto, sized, squashed bool
}

// lineScanner reads one line of a program. Its methods panic with a *diag.Error.
type lineScanner struct {
	text     string
	line, at int
	// values counts what the whole program has spelt out or been given by default.
	depth, values int
	consts        map[string]uint64
	// unportable is set by a form that syzkaller cannot read, such as the name of a constant.
	unportable bool
	// repair is nil unless mistakes are to be mended.
	repair *repairLog
}

func (s *lineScanner) errorAt(col int, hint, format string, args ...any) *diag.Error {
	return &diag.Error{Line: s.line, Col: col, Message: fmt.Sprintf(format, args...), Source: s.text, Hint: hint}
}

// peek returns the next byte that is no space, or '\n' at a comment or the end of the line.
func (s *lineScanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c == '#' {
			break
		} else if c != ' ' && c != '\t' && c != '\r' {
			return c
		}
	}
	return '\n'
}

func (s *lineScanner) col() int {
	s.peek()
	return s.at + 1
}

func (s *lineScanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *lineScanner) expect(c byte) {
	if !s.accept(c) {
		s.unexpected(strconv.QuoteRune(rune(c)))
	}
}

func (s *lineScanner) unexpected(want string) {
	found, hint := "the end of the line", "a call is written on one line"
	if s.peek() != '\n' {
		r, _ := utf8.DecodeRuneInString(s.text[s.at:])
		found = strconv.QuoteRuneToASCII(r)
		hint = ""
		if r == 0 || r >= utf8.RuneSelf {
			hint = "outside strings and comments only ASCII is allowed; save the file as UTF-8"
		}
	}
	panic(s.errorAt(s.col(), hint, "expected %s, found %s", want, found))
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isWordByte(c byte) bool {
	return c == '_' || c == '$' || isDigit(c) || c|0x20 >= 'a' && c|0x20 <= 'z'
}

func (s *lineScanner) word(want string) string {
	if !isWordByte(s.peek()) {
		s.unexpected(want)
	}
	start := s.at
	s.at += len(s.nextWord())
	// In UTF-16 a NUL follows each letter, which must not pass for the end of a name.
	if s.at < len(s.text) && s.text[s.at] == 0 {
		s.unexpected(want)
	}
	return s.text[start:s.at]
}

func (s *lineScanner) number() uint64 {
	col, word := s.col(), s.word("a number")
	number, err := strconv.ParseUint(word, 0, 64)
	if err != nil {
		panic(s.errorAt(col, "numbers are unsigned and have at most 64 bits", "bad number %q", word))
	}
	return number
}

// nextWord returns the word ahead, or "", and does not move past it.
func (s *lineScanner) nextWord() string {
	s.peek()
	end := s.at
	for end < len(s.text) && isWordByte(s.text[end]) {
		end++
	}
	return s.text[s.at:end]
}

func (s *lineScanner) atConstant() bool {
	word := s.nextWord()
	_, known := s.consts[word]
	return known && word != "AUTO"
}

// term reads a number or the name of one.
func (s *lineScanner) term() uint64 {
	if isDigit(s.peek()) {
		return s.number()
	}
	col, name := s.col(), s.word("a number or a constant")
	number, known := s.consts[name]
	if !known {
		panic(s.unknownName(col, name))
	}
	s.unportable = true
	return number
}

func (s *lineScanner) unknownName(col int, name string) *diag.Error {
	hint := cmp.Or(diag.DidYouMean(name, maps.Keys(s.consts)), "variables are named r0, r1 and so on")
	return s.errorAt(col, hint, "unknown name %q", name)
}

func (s *lineScanner) list(closing byte) []*value {
	if s.repair != nil {
		return s.looseList(closing)
	}
	var items []*value
	for !s.accept(closing) {
		items = append(items, s.value())
		if s.peek() != closing && !s.accept(',') {
			s.unexpected(fmt.Sprintf("',' or '%c'", closing))
		}
	}
	return items
}

func (s *lineScanner) count(col, values int) {
	s.values += values
	if s.values > maxValues {
		panic(s.errorAt(col, "", "the program holds more than %d values", maxValues))
	}
}

func (s *lineScanner) enter(col int) {
	s.depth++
	if s.depth > maxNesting {
		panic(s.errorAt(col, "", "values nest more than %d deep", maxNesting))
	}
}

func (s *lineScanner) value() *value {
	v := &value{col: s.col()}
	s.count(v.col, 1)
	s.enter(v.col)
	if s.accept('<') {
		v.defines = s.word("a variable")
		s.expect('=')
		s.expect('>')
	}
	switch c := s.peek(); {
	case s.repair != nil && s.looseValue(v):
	case isDigit(c) || s.atConstant():
		for v.number = s.term(); s.accept('|'); {
			v.number |= s.term()
		}
	case c == '\'' || c == '"':
		s.bytes(v)
	case s.accept('&'):
		s.pointer(v)
	case s.accept('{'):
		v.form, v.items = formStruct, s.list('}')
	case s.accept('['):
		v.form, v.items = formArray, s.list(']')
	case s.accept('@'):
		v.form, v.name = formUnion, s.word("the name of an option")
		if s.accept('=') {
			v.items = []*value{s.value()}
		}
	case c == '-':
		panic(s.errorAt(s.col(), "write -1 as 0xffffffffffffffff", "numbers have no sign"))
	default:
		s.named(v)
	}
	s.depth--
	return v
}

func (s *lineScanner) named(v *value) {
	v.name = s.word("a value")
	switch v.name {
	case "AUTO":
		v.form = formAuto
	case "nil":
		v.form = formNil
	default:
		v.form = formVariable
		if s.peek() == '|' {
			panic(s.unknownName(v.col, v.name))
		}
		if s.accept('/') {
			v.div = s.number()
		}
		if s.accept('+') {
			v.number = s.number()
		}
	}
}

func (s *lineScanner) acceptWord(word string) bool {
	if s.peek() != word[0] || !strings.HasPrefix(s.text[s.at:], word) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *lineScanner) pointer(v *value) {
	v.form = formPointer
	v.auto = s.acceptWord("AUTO")
	if !v.auto {
		if !s.accept('(') {
			s.unexpected("AUTO or '('")
		}
		// Old programs write an address as a page and an offset.
		v.number = s.number()
		if s.accept('+') {
			v.number += s.number()
		} else if s.accept('-') {
			v.number -= s.number()
			s.unportable = true
		}
		v.sized = s.accept('/')
		if v.sized {
			v.size = s.number()
		}
		s.expect(')')
	}
	if s.accept('=') {
		v.squashed = s.acceptWord("ANY=")
		v.items = []*value{s.value()}
	}
}

func (s *lineScanner) bytes(v *value) {
	v.form = formBytes
	if s.accept('\'') {
		v.data = s.quoted(v.col)
	} else {
		s.at++
		body, _, closed := strings.Cut(s.text[s.at:], `"`)
		if !closed {
			panic(s.errorAt(v.col, "", `missing the closing "`))
		}
		s.at += len(body) + 1
		decode := hex.DecodeString
		if image, ok := strings.CutPrefix(body, "$"); ok {
			body = image
			decode = base64.StdEncoding.DecodeString
		}
		data, err := decode(body)
		if err != nil {
			panic(s.errorAt(v.col, `double quotes hold hex digits; text goes in single quotes, as 'text\x00'`,
				"bad string"))
		}
		v.data = string(data)
	}
	v.sized = s.accept('/')
	if v.sized {
		v.size = s.number()
	}
}

func (s *lineScanner) quoted(col int) string {
	var data []byte
	for s.at < len(s.text) {
		rest := s.text[s.at:]
		switch {
		case rest[0] == '\'':
			s.at++
			return string(data)
		case rest[0] != '\\' || len(rest) == 1:
			data = append(data, rest[0])
			s.at++
		case strings.IndexByte(escapeLetters, rest[1]) >= 0:
			data = append(data, escapedBytes[strings.IndexByte(escapeLetters, rest[1])])
			s.at += 2
		default:
			code, err := hex.DecodeString(rest[2:min(4, len(rest))])
			if rest[1] != 'x' || err != nil || len(code) != 1 {
				panic(s.errorAt(s.at+1, `write a byte as \x00`, "bad escape"))
			}
			data = append(data, code[0])
			s.at += 4
		}
	}
	panic(s.errorAt(col, "", "missing the closing '"))
}
