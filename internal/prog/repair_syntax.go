package prog

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
)

// looseList is list for text whose commas and brackets cannot be trusted.
func (s *lineScanner) looseList(closing byte) (items []*value) {
	log := s.repair
	log.closers = append(log.closers, closing)
	defer func() { log.closers = log.closers[:len(log.closers)-1] }()
	for !s.accept(closing) {
		switch c := s.peek(); {
		case c == '\n' || slices.Contains(log.closers, c):
			s.fix("added a missing '%c'", closing)
			return items
		case strings.IndexByte(",)]}", c) >= 0:
			s.fix("dropped a stray '%c'", c)
			s.at++
		default:
			if item := s.looseItem(); item != nil {
				items = append(items, item)
			}
			s.accept(',')
		}
	}
	return items
}

var fieldLabel = regexp.MustCompile(`^\.?([A-Za-z_]\w*)\s*[=:]\s*`)

// looseItem reads up to the next comma. A value that cannot be read becomes a default.
func (s *lineScanner) looseItem() (v *value) {
	if s.acceptWord("...") {
		s.fix("dropped an ellipsis")
		s.skipItem()
		return nil
	}
	var label string
	if match := fieldLabel.FindStringSubmatch(s.text[s.at:]); match != nil && match[1] != "ANY" && match[1] != "AUTO" {
		s.fix("placed a value by its field's name")
		label = match[1]
		s.at += len(match[0])
	}
	start, depth := s.at, s.depth
	if problem := diag.Catch[*diag.Error](func() { v = s.value() }); problem != nil {
		s.fix("used a default: %s", problem.Message)
		v = &value{form: formNil}
		s.at = start
		s.depth = depth
	}
	v.label = label
	if s.skipItem() && v.form != formNil {
		s.fix("dropped the text after a value")
	}
	return v
}

// skipItem moves to the end of a list's item, and reports whether there was anything to pass.
func (s *lineScanner) skipItem() bool {
	start := s.col()
	for open := 0; s.peek() != '\n'; s.at++ {
		switch c := s.text[s.at]; {
		case open == 0 && strings.IndexByte(",)]}", c) >= 0:
			return s.col() > start
		case strings.IndexByte("([{", c) >= 0:
			open++
		case strings.IndexByte(")]}", c) >= 0:
			open--
		case c == '\'' || c == '"':
			s.at += len(s.looseQuote()) - 1
		}
	}
	return s.col() > start
}

// looseQuote returns the quoted text ahead, which may lack its end.
func (s *lineScanner) looseQuote() string {
	rest := s.text[s.at:]
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case rest[0]:
			return rest[:i+1]
		}
	}
	return rest
}

var (
	cast       = regexp.MustCompile(`^\((?:(?:const|struct|unsigned|long)\s+)*[a-z_]\w*[\s*]*\)\s*[\w&({'"-]`)
	wellQuoted = regexp.MustCompile(
		`^(?:"(?:(?:[0-9a-fA-F]{2})*|\$[\w+/=]*)"|'(?:[^'\\]|\\x[0-9a-fA-F]{2}|\\[abfnrtv'"\\])*')$`)
	cutHex      = regexp.MustCompile(`^"((?:[0-9a-fA-F]{2}){4,})[0-9a-fA-F]?"?$`)
	escape      = regexp.MustCompile(`\\(?:x[0-9a-fA-F]{2}|[0-7]{1,3}|.?)`)
	numberStart = regexp.MustCompile(`^(?:0[xX][0-9a-fA-F]+|0o[0-7]+|\d+)`)
)

// looseValue reads the forms that C and other languages have and programs lack. It returns false,
// having read nothing, if the value ahead is none of them.
func (s *lineScanner) looseValue(v *value) bool {
	if match := cast.FindString(s.text[s.at:]); match != "" {
		s.fix("dropped a cast")
		s.at += len(match) - 1
	}
	switch c, word := s.peek(), s.nextWord(); {
	case c == '\'' || c == '"':
		return s.looseString(v)
	case s.accept('&'):
		s.loosePointer(v)
	case slices.Contains([]string{"NULL", "null", "None", "nullptr", "false"}, word):
		s.fix("wrote %s as 0", word)
		s.at += len(word)
	case word == "sizeof" || word == "len" || word == "strlen":
		s.fix("left %s to be worked out", word)
		v.form = formAuto
		s.skipItem()
	case word == "AUTO" && s.acceptWord("AUTO="):
		s.fix("added the '&' of a pointer")
		v.form, v.auto, v.items = formPointer, true, []*value{s.value()}
	case isDigit(c) || strings.IndexByte("-~(", c) >= 0 || s.atConstant() || word != "AUTO" && isConstantLike(word):
		v.number = s.expression()
		if s.accept('=') {
			s.fix("added the '&' of a pointer")
			v.form, v.items = formPointer, []*value{s.value()}
		}
	case word != "" && strings.HasPrefix(s.text[s.at+len(word):], "("):
		s.fix("took %s(...) for its argument", word)
		s.at += len(word) + 1
		v.form = formNil
		if items := s.list(')'); len(items) > 0 {
			*v = *items[0]
		}
	default:
		return false
	}
	return true
}

func isConstantLike(word string) bool { return len(word) > 2 && word == strings.ToUpper(word) }

func (s *lineScanner) looseString(v *value) bool {
	quoted := s.looseQuote()
	if wellQuoted.MatchString(quoted) {
		return false
	}
	s.fix("mended a string's quotes or escapes")
	if match := cutHex.FindStringSubmatch(quoted); match != nil {
		whole := lineScanner{text: `"` + match[1] + `"`}
		whole.bytes(v)
	} else {
		v.form, v.data = formBytes, escape.ReplaceAllStringFunc(strings.TrimSuffix(quoted[1:], quoted[:1]), unescape)
	}
	s.at += len(quoted)
	if s.accept('/') {
		v.sized, v.size = true, s.expression()
	}
	return true
}

func unescape(sequence string) string {
	if code, err := strconv.ParseUint("0"+sequence[1:], 0, 8); err == nil {
		return string([]byte{byte(code)})
	}
	if i := strings.Index(escapeLetters, sequence[1:]); i >= 0 {
		return escapedBytes[i : i+1]
	}
	return sequence[1:]
}

// loosePointer reads what follows "&".
func (s *lineScanner) loosePointer(v *value) {
	v.form = formPointer
	v.auto = true
	switch c := s.peek(); {
	case s.acceptWord("AUTO"):
	case s.accept('('):
		v.auto = !isDigit(s.peek())
		if !v.auto {
			v.number = s.expression()
		}
		v.sized = s.accept('/')
		if v.sized {
			v.size = s.expression()
		}
		if s.skipItem() || !s.accept(')') {
			s.fix("mended an address")
		}
	case isDigit(c):
		s.fix("mended an address")
		v.auto, v.number = false, s.expression()
	default:
		s.fix("gave a pointer an address")
		v.items = []*value{s.value()}
	}
	if s.accept('=') {
		v.squashed = s.acceptWord("ANY=")
		v.items = []*value{s.value()}
	}
}

var operators = map[string]func(a, b uint64) uint64{
	"|": func(a, b uint64) uint64 { return a | b }, "&": func(a, b uint64) uint64 { return a & b },
	"+": func(a, b uint64) uint64 { return a + b }, "-": func(a, b uint64) uint64 { return a - b },
	"*": func(a, b uint64) uint64 { return a * b }, "<<": func(a, b uint64) uint64 { return a << b },
}

// expression works out arithmetic from left to right, with "|" last.
func (s *lineScanner) expression() uint64 {
	number := s.operand()
	for {
		symbol := string(s.peek())
		if symbol == "<" {
			symbol = "<<"
		}
		if operators[symbol] == nil || !s.acceptWord(symbol) {
			return number
		}
		if symbol == "|" {
			return number | s.nested(s.expression)
		}
		s.fix("worked out arithmetic")
		number = operators[symbol](number, s.operand())
	}
}

func (s *lineScanner) nested(read func() uint64) uint64 {
	s.enter(s.col())
	number := read()
	s.depth--
	return number
}

func (s *lineScanner) operand() uint64 {
	switch {
	case s.accept('-'):
		s.fix("wrote a negative number as unsigned")
		return -s.nested(s.operand)
	case s.accept('~'):
		s.fix("worked out arithmetic")
		return ^s.nested(s.operand)
	case s.accept('('):
		s.fix("worked out arithmetic")
		number := s.nested(s.expression)
		s.accept(')')
		return number
	case s.atConstant():
		return s.term()
	}
	word := s.word("a number")
	number, err := strconv.ParseUint(word, 0, 64)
	if err != nil && isDigit(word[0]) {
		// A number that is too large becomes the largest.
		s.fix("mended the number %s", word)
		number, _ = strconv.ParseUint(numberStart.FindString(word), 0, 64)
	} else if err != nil {
		number = s.guessConstant(word)
	}
	return number
}

// Each guess compares a name with tens of thousands.
const maxConstantGuesses = 32

func (s *lineScanner) guessConstant(word string) uint64 {
	s.repair.guesses++
	if s.repair.guesses <= maxConstantGuesses {
		if nearest := diag.Nearest(word, maps.Keys(s.consts)); nearest != "" {
			s.fix("took the unknown constant %s for %s", word, nearest)
			return s.consts[nearest]
		}
	}
	s.fix("wrote the unknown constant %s as 0", word)
	return 0
}
