package executor

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// definition is a function, macro, constant or variable of the executor, with its comment.
type definition struct {
	text string
	// includes holds the system headers of its file.
	includes []string
}

// helperFiles have definitions that stand without the rest of the executor.
var helperFiles = []string{
	"standalone.h", "src/executor.h", "src/system.c", "src/values.c", "src/fault.c", "src/network.c", "src/sandbox.c", "src/reset.c",
}

var (
	definitionText = regexp.MustCompile(`(?m)^(?://.*\n)*(?:#define (\w+)(?:.*\\\n)*.*|enum \{ (\w+) = \d+ \};|static __thread .*\b(\w+);|\w.*?\b(\w+)\(.*\)\n\{\n(?:.*\n)*?\})\n`)
	includeLine    = regexp.MustCompile(`(?m)^#include <.*>$`)
	// Comments and strings are matched so that the words in them are not.
	identifier = regexp.MustCompile(`//.*|"(?:[^"\\]|\\.)*"|\w+`)
)

var definitions = sync.OnceValue(func() map[string]definition {
	byName := map[string]definition{}
	for _, name := range slices.Backward(helperFiles) {
		text, _ := files.ReadFile(name)
		includes := includeLine.FindAllString(string(text), -1)
		for _, match := range definitionText.FindAllStringSubmatch(string(text), -1) {
			byName[strings.Join(match[1:], "")] = definition{match[0], includes}
		}
	}
	return byName
})

// HelpersFor returns the includes and the definitions that some C code needs, each before its first use.
func HelpersFor(code string) string {
	includes, taken := slices.Clone(definitions()["MEMORY"].includes), map[string]bool{}
	var text strings.Builder
	var take func(code string)
	take = func(code string) {
		for _, name := range identifier.FindAllString(code, -1) {
			d, known := definitions()[name]
			if !known || taken[name] {
				continue
			}
			taken[name] = true
			take(d.text)
			text.WriteString("\n" + d.text)
			for _, line := range d.includes {
				if !slices.Contains(includes, line) {
					includes = append(includes, line)
				}
			}
		}
	}
	take(code)
	return strings.Join(includes, "\n") + "\n" + text.String()
}
