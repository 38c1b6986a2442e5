package ioctls

import (
	"slices"

	"longtail/internal/ctoken"
)

// tokens is C text without its comments. Operators are split into single characters, except "->"
// and the shifts.
type tokens []string

func tokenize(text string) (ts tokens) {
	for _, token := range ctoken.Scan(text) {
		if !token.IsComment() && token.Text != `\` {
			ts = append(ts, token.Text)
		}
	}
	return ts
}

func isName(t string) bool {
	return t != "" && (t[0] == '_' || t[0]|0x20 >= 'a' && t[0]|0x20 <= 'z')
}

// at returns "" outside the text.
func (ts tokens) at(i int) string {
	if i < 0 || i >= len(ts) {
		return ""
	}
	return ts[i]
}

func (ts tokens) depth() (deepest int) {
	depth := 0
	for _, t := range ts {
		depth = max(depth+ctoken.Nesting(t), 0)
		deepest = max(deepest, depth)
	}
	return deepest
}

// group returns what lies inside the bracket that opens at i, and the index after its end.
func (ts tokens) group(i int) (inside tokens, next int) {
	if ctoken.Nesting(ts.at(i)) != 1 {
		return nil, i + 1
	}
	for depth, end := 0, i; end < len(ts); end++ {
		depth += ctoken.Nesting(ts[end])
		if depth == 0 {
			return ts[i+1 : end], end + 1
		}
	}
	return ts[i+1:], len(ts)
}

// split cuts at the commas that are outside brackets.
func (ts tokens) split() (parts []tokens) {
	depth, start := 0, 0
	for i, t := range ts {
		depth += ctoken.Nesting(t)
		if depth == 0 && t == "," {
			parts = append(parts, ts[start:i])
			start = i + 1
		}
	}
	return append(parts, ts[start:])
}

// call returns the arguments, if a function is called at i.
func (ts tokens) call(i int) []tokens {
	if !isName(ts[i]) || ts.at(i+1) != "(" || slices.Contains(keywords, ts[i]) {
		return nil
	}
	inside, _ := ts.group(i + 1)
	return inside.split()
}

var keywords = []string{"if", "while", "for", "switch", "return", "sizeof", "typeof", "likely", "unlikely"}

// statement returns the text from i up to the next semicolon.
func (ts tokens) statement(i int) tokens {
	const longest = 200
	rest := ts[min(i, len(ts)):min(i+longest, len(ts))]
	if end := slices.Index(rest, ";"); end >= 0 {
		return rest[:end]
	}
	return rest
}

// operand returns the variable that an expression is, apart from casts, brackets and conversions
// to a pointer, or "".
func (ts tokens) operand() string {
	for len(ts) > 1 {
		if ts[0] == "u64_to_user_ptr" || ts[0] == "compat_ptr" {
			ts = ts[1:]
		}
		if ts[0] != "(" {
			return ""
		}
		inside, next := ts.group(0)
		ts = ts[next:]
		if len(ts) == 0 {
			ts = inside
		}
	}
	if !isName(ts.at(0)) {
		return ""
	}
	return ts[0]
}

// member returns the field that an expression such as a.b or a->b ends in, or "".
func (ts tokens) member() string {
	if access := ts.at(len(ts) - 2); access == "." || access == "->" {
		return ts[len(ts)-1]
	}
	return ""
}
