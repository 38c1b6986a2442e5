// Package ctoken splits C text into tokens. It is for code that need not compile, and expands nothing.
package ctoken

import (
	"strings"
	"text/scanner"
)

// Token is a name, a number, a literal, a comment or one character of punctuation. "->" and the shifts are whole.
type Token struct {
	Text         string
	Offset, Line int
}

// IsComment reports whether the token is one.
func (t Token) IsComment() bool {
	return strings.HasPrefix(t.Text, "//") || strings.HasPrefix(t.Text, "/*")
}

// End returns the offset after the token.
func (t Token) End() int { return t.Offset + len(t.Text) }

// Scan returns the tokens of a text, comments too.
func Scan(text string) (tokens []Token) {
	var s scanner.Scanner
	s.Init(strings.NewReader(text))
	s.Mode = scanner.ScanIdents | scanner.ScanChars | scanner.ScanStrings | scanner.ScanComments
	// A number is read as a name is, which takes in its suffix.
	s.IsIdentRune = func(r rune, _ int) bool {
		return r == '_' || r >= '0' && r <= '9' || r|0x20 >= 'a' && r|0x20 <= 'z'
	}
	// The complaints are about Go's rules for literals.
	s.Error = func(*scanner.Scanner, string) {}
	for kind := s.Scan(); kind != scanner.EOF; kind = s.Scan() {
		token := Token{s.TokenText(), s.Offset, s.Line}
		if next := s.Peek(); next == '>' && (kind == '-' || kind == '>') || next == '<' && kind == '<' {
			token.Text += string(s.Next())
		}
		tokens = append(tokens, token)
	}
	return tokens
}

// Nesting returns 1 for a bracket that opens, -1 for one that closes, and otherwise 0.
func Nesting(token string) int {
	switch token {
	case "(", "{", "[":
		return 1
	case ")", "}", "]":
		return -1
	}
	return 0
}
