package executor

import (
	"maps"
	"slices"
	"strings"

	"longtail/internal/ctoken"
)

// helperFiles have definitions that stand without the rest of the executor. The first of a name counts.
var helperFiles = []string{
	"executor.h", "tables.h", "system.c", "values.c", "fault.c", "network.c", "rtnetlink.c",
	"devices.c", "mounts.c", "sandbox.c", "privileges.c", "reset.c",
}

func definitions(arch string) map[string]*definition {
	source := Source()
	texts := []string{source[arch+".h"], standalone}
	for _, name := range helperFiles {
		texts = append(texts, source[name])
	}
	for _, name := range slices.Sorted(maps.Keys(source)) {
		if strings.HasPrefix(name, "pseudo/") {
			texts = append(texts, source[name])
		}
	}
	byName := map[string]*definition{}
	for _, text := range slices.Backward(append(texts, source["amd64.h"])) {
		addDefinitions(byName, text)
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
		for _, token := range ctoken.Scan(code) {
			d := byName[token.Text]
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
