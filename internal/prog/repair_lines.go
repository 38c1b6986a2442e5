package prog

import (
	"regexp"
	"strings"

	"longtail/internal/diag"
)

// statement is something that looks like a call. Its arguments start after the "(".
type statement struct {
	line                      int
	variable, name, arguments string
}

// maxStatements is many times what a program keeps, and bounds the work of guessing names.
const maxStatements = 400

// A call may follow a list's bullet, a quote and a C declaration. Prose puts a space before "(".
var statementStart = regexp.MustCompile(
	"^\\s*(?:\\d+[.):]\\s*|[-*>]\\s+)?[`\"]?(?:(?:\\w+[\\s*]+){0,3}?<?(\\w+)>?\\s*:?=>?\\s*)?([A-Za-z_][\\w$]*(?:\\$[\\w$./-]+)?)( *)\\(")

// statements finds the calls in text, each on one line.
func (r *textReader) statements(text string) (found []statement) {
	open, skipped := 0, false
	for number, line := range strings.Split(diag.Normalize(text), "\n") {
		for _, piece := range splitLine(line) {
			match := statementStart.FindStringSubmatch(piece)
			known := match != nil && (r.target.Syscall(match[2]) != nil || strings.Contains(match[2], "$"))
			switch {
			case known || match != nil && open <= 0 && match[3] == "":
				if len(found) == maxStatements {
					r.fix("dropped all after the first %d calls", maxStatements)
					return found
				}
				found, open = append(found, statement{number + 1, match[1], match[2], piece[len(match[0]):]}),
					openBrackets(piece)
			case open > 0 && !strings.HasPrefix(strings.TrimSpace(piece), "```"):
				found[len(found)-1].arguments += " " + piece
				open += openBrackets(piece)
			default:
				open = 0
				skipped = skipped || strings.TrimSpace(piece) != ""
			}
		}
	}
	if skipped {
		r.fix("dropped the text around the calls")
	}
	return found
}

var (
	quotedText = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
	separators = regexp.MustCompile(quotedText.String() + `|#.*|//.*|/\*.*?\*/|;|\\n`)
)

// splitLine drops a line's comments, and splits it at semicolons and at line ends left as escapes.
func splitLine(line string) []string {
	return strings.Split(separators.ReplaceAllStringFunc(line, func(token string) string {
		switch token[0] {
		case '\'', '"':
			return token
		case ';', '\\':
			return "\n"
		}
		return " "
	}), "\n")
}

func openBrackets(text string) (open int) {
	for _, c := range quotedText.ReplaceAllString(text, "") {
		if strings.ContainsRune("([{", c) {
			open++
		} else if strings.ContainsRune(")]}", c) {
			open--
		}
	}
	return open
}
