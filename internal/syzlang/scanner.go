package syzlang

import (
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"longtail/internal/diag"
)

// scanner reads the tokens of a file line by line. Its methods panic with a *diag.Error.
type scanner struct {
	file *file
	line int
	text string
	at   int
}

func splitLines(text string) []string {
	return strings.Split(diag.Normalize(text), "\n")
}

// nextLine moves to the next line that holds more than a comment.
func (s *scanner) nextLine() bool {
	for s.line < len(s.file.lines) {
		s.text = s.file.lines[s.line]
		s.at = 0
		s.line++
		if !s.atEnd() {
			return true
		}
	}
	return false
}

// peek returns the next byte that is no space, or '\n' at a comment or the end of the line.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		switch c := s.text[s.at]; c {
		case ' ', '\t', '\r':
		case '#':
			return '\n'
		default:
			return c
		}
	}
	return '\n'
}

func (s *scanner) atEnd() bool { return s.peek() == '\n' }

func (s *scanner) pos() pos {
	s.peek()
	return pos{s.file, s.line, s.at + 1}
}

func (s *scanner) accept(token string) bool {
	if s.peek() != token[0] || !strings.HasPrefix(s.text[s.at:], token) {
		return false
	}
	s.at += len(token)
	return true
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.unexpected(strconv.Quote(token))
	}
}

func (s *scanner) expectEnd() {
	if !s.atEnd() {
		s.unexpected("the end of the line")
	}
}

func (s *scanner) unexpected(want string) {
	found, hint := "the end of the line", ""
	if !s.atEnd() {
		r, _ := utf8.DecodeRuneInString(s.text[s.at:])
		found = strconv.QuoteRuneToASCII(r)
		if r == 0 || r >= utf8.RuneSelf {
			hint = "outside strings and comments only ASCII is allowed; save the file as UTF-8"
		}
	}
	panic(s.pos().errorf(hint, "expected %s, found %s", want, found))
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isNameStart(c byte) bool { return c == '_' || c|0x20 >= 'a' && c|0x20 <= 'z' }

func (s *scanner) word() string {
	start := s.at
	for s.at < len(s.text) && (isNameStart(s.text[s.at]) || isDigit(s.text[s.at]) || s.text[s.at] == '$') {
		s.at++
	}
	return s.text[start:s.at]
}

func (s *scanner) name() string {
	if !isNameStart(s.peek()) {
		s.unexpected("a name")
	}
	return s.word()
}

// until returns the text up to the closing byte, and moves past it.
func (s *scanner) until(closing byte) string {
	length := strings.IndexByte(s.text[s.at:], closing)
	if length < 0 {
		panic(pos{s.file, s.line, s.at}.errorf("", "missing the closing %c", closing))
	}
	text := s.text[s.at : s.at+length]
	s.at += length + 1
	return text
}

// atom reads one name, number or string.
func (s *scanner) atom() *node {
	n := &node{pos: s.pos()}
	switch c := s.peek(); {
	case isNameStart(c):
		n.text = s.word()
	case isDigit(c) || c == '-':
		n.kind, n.value = nodeNumber, s.number()
	case s.accept(`"`):
		n.kind, n.text = nodeString, s.until('"')
	case s.accept("`"):
		data, err := hex.DecodeString(s.until('`'))
		if err != nil {
			panic(n.errorf("backquotes hold pairs of hex digits", "bad hex string"))
		}
		n.kind = nodeString
		n.text = string(data)
	case c == '\'' && s.at+2 < len(s.text) && s.text[s.at+2] == '\'':
		n.kind = nodeNumber
		n.value = uint64(s.text[s.at+1])
		s.at += 3
	default:
		s.unexpected("a name, a number or a string")
	}
	return n
}

func (s *scanner) number() uint64 {
	start := s.pos()
	negative := s.accept("-")
	word := s.word()
	digits, base := word, 10
	if rest, ok := strings.CutPrefix(word, "0x"); ok {
		digits = rest
		base = 16
	}
	value, err := strconv.ParseUint(digits, base, 64)
	if err != nil {
		panic(start.errorf("numbers are decimal or 0x hex, of at most 64 bits", "bad number %q", word))
	}
	if negative {
		return -value
	}
	return value
}
