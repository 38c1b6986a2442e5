package executor

import (
	"slices"
	"strings"

	"longtail/internal/ctoken"
)

// definition is a function, macro, type, constant or variable of the executor, with its comment.
type definition struct {
	text string
	// includes holds the system headers of its file.
	includes []string
}

// addDefinitions puts those of one file in the place of any with the same names.
func addDefinitions(byName map[string]*definition, text string) {
	var includes []string
	var found []*definition
	for tokens := ctoken.Scan(text); len(tokens) > 0; {
		comments := commentsAt(tokens)
		code := tokens[comments:]
		if len(code) == 0 || code[0].IsComment() || comments > 0 && code[0].Line > tokens[comments-1].Line+1 {
			tokens = code
			continue
		}
		code = code[:itemLength(code)]
		d := &definition{text: text[tokens[0].Offset:code[len(code)-1].End()] + "\n"}
		if line := text[code[0].Offset:code[len(code)-1].End()]; strings.HasPrefix(line, "#include <") {
			includes = append(includes, line)
		}
		for _, name := range namesOf(code) {
			byName[name] = d
		}
		found = append(found, d)
		tokens = tokens[comments+len(code):]
	}
	for _, d := range found {
		d.includes = includes
	}
}

// commentsAt counts the comments that start some tokens, up to a blank line.
func commentsAt(tokens []ctoken.Token) (count int) {
	for count < len(tokens) && tokens[count].IsComment() && tokens[count].Line == tokens[0].Line+count {
		count++
	}
	return count
}

// itemLength counts the tokens of the directive, the declaration or the function that starts some.
func itemLength(tokens []ctoken.Token) int {
	depth, isFunction := 0, false
	for i, token := range tokens {
		if tokens[0].Text == "#" {
			if token.Text != `\` && (i+1 == len(tokens) || tokens[i+1].Line > token.Line) {
				return i + 1
			}
			continue
		}
		if depth == 0 && token.Text == "{" {
			isFunction = tokens[i-1].Text == ")"
		}
		depth += ctoken.Nesting(token.Text)
		if depth == 0 && (token.Text == ";" || token.Text == "}" && isFunction) {
			return i + 1
		}
	}
	return len(tokens)
}

// namesOf returns the names that an item defines. A mere declaration has none.
func namesOf(item []ctoken.Token) (names []string) {
	var words, outer []string
	depth := 0
	for _, token := range slices.DeleteFunc(slices.Clone(item), ctoken.Token.IsComment) {
		words = append(words, token.Text)
		if depth == 0 {
			outer = append(outer, token.Text)
		}
		depth += ctoken.Nesting(token.Text)
	}
	switch {
	case words[0] == "#":
		if words[1] == "define" {
			return words[2:3]
		}
	case words[0] == "enum" && words[1] == "{":
		for i := 2; i < len(words); i++ {
			if (words[i-1] == "{" || words[i-1] == ",") && words[i] != "}" {
				names = append(names, words[i])
			}
		}
	case words[0] == "struct" && words[2] == "{":
		return words[1:2]
	case words[len(words)-1] == "}":
		return outer[len(outer)-3 : len(outer)-2]
	case words[0] == "static" && !slices.Contains(outer, "("):
		end := slices.IndexFunc(outer, func(word string) bool { return word == "[" || word == "=" || word == ";" })
		return outer[end-1 : end]
	}
	return names
}
