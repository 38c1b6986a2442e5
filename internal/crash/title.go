package crash

import (
	"regexp"
	"strings"

	"longtail/internal/diag"
)

const maxTitle = 160

// variables are what differs between two showings of one bug, and so must not reach its title.
var variables = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`\+0x[0-9a-f]+/0x[0-9a-f]+`), ""},
	{regexp.MustCompile(`\.(?:isra|constprop|part|cold|llvm)\b(?:\.\d+)?`), ""},
	{regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{8,})\b`), "ADDR"},
	{regexp.MustCompile(`(\.(?:c|h|S|rs))(?::\d+)+`), "$1:LINE"},
	{regexp.MustCompile(`CPU#\d+`), "CPU"},
	{regexp.MustCompile(`\b(loop|nbd)\d+\b`), "${1}NUM"},
	{regexp.MustCompile(`\b\d+\b`), "NUM"},
}

var rustSymbol = regexp.MustCompile(`\b_R\w+`)

// Title makes text fit to be a title: one short line with no addresses or counts.
func Title(text string) string {
	text = diag.Printable(rustSymbol.ReplaceAllStringFunc(text, functionName))
	for _, variable := range variables {
		text = variable.pattern.ReplaceAllString(text, variable.replacement)
	}
	text = strings.Join(strings.Fields(text), " ")
	return strings.TrimSpace(strings.ToValidUTF8(text[:min(len(text), maxTitle)], ""))
}
