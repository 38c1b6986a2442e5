package emit

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

const maxNameLength = 100

// Ident turns any text into a name.
func Ident(text string) string {
	name := strings.Map(func(r rune) rune {
		if r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, text[:min(len(text), maxNameLength)])
	if name == "" || name[0] <= '9' {
		return "_" + name
	}
	return name
}

// Quote turns any text into a string. syzlang has no escapes, so odd bytes are spelt in hex.
func Quote(text string) string {
	if text == "" || strings.ContainsFunc(text, func(r rune) bool { return !printable(r) || r == '"' || r == '\\' }) {
		return "`" + hex.EncodeToString([]byte(text)) + "`"
	}
	return `"` + text + `"`
}

// Comment turns any text into a comment of one line.
func Comment(text string) string {
	return "# " + strings.Map(func(r rune) rune {
		if !printable(r) {
			return '?'
		}
		return r
	}, text)
}

func printable(r rune) bool { return r >= ' ' && r <= '~' }

// Words splits a name at its punctuation, in lower case.
func Words(name string) []string {
	return strings.FieldsFunc(strings.ToLower(Ident(name)), func(r rune) bool { return r == '_' })
}

// HasWord reports whether one of the words of a name is among those wanted.
func HasWord(name string, wanted ...string) bool {
	return slices.ContainsFunc(Words(name), func(word string) bool { return slices.Contains(wanted, word) })
}

var reserved = []string{"parent", "syscall", "opt", "include", "incdir", "define", "resource"}

// Scope hands out names that differ from each other, and from syzlang's own words.
type Scope map[string]int

// Unique returns a name like the text that the scope has not returned before.
func (s Scope) Unique(text string) string {
	base := Ident(text)
	if slices.Contains(reserved, base) {
		base += "_"
	}
	name := base
	for s[name] > 0 {
		s[base]++
		name = fmt.Sprintf("%s_%d", base, s[base])
	}
	s[name] = 1
	return name
}
