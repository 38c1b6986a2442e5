package executor

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// definition is a function, macro, type, constant or variable of the executor, with its comment.
type definition struct {
	text string
	// includes holds the system headers of its file.
	includes []string
}

// helperFiles have definitions that stand without the rest of the executor. The first of a name counts.
var helperFiles = []string{
	"standalone.h", "src/executor.h", "src/system.c", "src/values.c", "src/fault.c", "src/network.c", "src/rtnetlink.c",
	"src/devices.c", "src/mounts.c", "src/sandbox.c", "src/privileges.c", "src/reset.c",
}

var (
	// The groups are a macro's name, a list of enumerators, and the name of a struct, a function or a variable.
	definitionText = regexp.MustCompile(`(?m)^(?://.*\n)*(?:#define (\w+)(?:.*\\\n)*.*|enum \{([^}]*)\};|struct (\w+) \{\n(?:.*\n)*?\}.*;|` +
		`\w.*?\b(\w+)\(.*\)\n\{\n(?:.*\n)*?\}|static [\w *]*\b(\w+)(?:\[.*\])?(?: = \{\n(?:.*\n)*?\})?;)\n`)
	enumerator  = regexp.MustCompile(`(?m)(?:^|,)\s*([A-Z][A-Z_]+)\b`)
	includeLine = regexp.MustCompile(`(?m)^#include <.*>$`)
	// Comments and strings are matched so that the words in them are not.
	identifier = regexp.MustCompile(`//.*|"(?:[^"\\]|\\.)*"|\w+`)
)

func definitions(arch string) map[string]*definition {
	byName := map[string]*definition{}
	pseudo, _ := fs.Glob(files, "src/pseudo/*")
	for _, name := range slices.Backward(slices.Concat([]string{"src/" + arch + ".h"}, helperFiles, pseudo, []string{"src/amd64.h"})) {
		text, _ := files.ReadFile(name)
		includes := includeLine.FindAllString(string(text), -1)
		for _, match := range definitionText.FindAllStringSubmatch(string(text), -1) {
			d := &definition{match[0], includes}
			byName[match[1]+strings.Join(match[3:], "")] = d
			for _, each := range enumerator.FindAllStringSubmatch(match[2], -1) {
				byName[each[1]] = d
			}
		}
	}
	return byName
}

// HelpersFor returns the includes and the definitions that some C code needs, each before its first use.
func HelpersFor(code, arch string) string {
	byName, taken := definitions(arch), map[*definition]bool{}
	includes := slices.Clone(byName["MEMORY"].includes)
	var text strings.Builder
	var take func(code string)
	take = func(code string) {
		for _, name := range identifier.FindAllString(code, -1) {
			d := byName[name]
			if d == nil || taken[d] {
				continue
			}
			taken[d] = true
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
