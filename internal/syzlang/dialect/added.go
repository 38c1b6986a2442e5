package dialect

import (
	"fmt"
	"slices"
	"strings"
)

// addSet declares a set for values that the dialect lists in place, and returns its name.
func (t *translator) addSet(values string) string {
	name := fmt.Sprint("dialect_set", len(t.added))
	t.added = append(t.added, name+" = "+values)
	return name
}

// gatherStrings makes one set of the several strings that start a string type's arguments.
func (t *translator) gatherStrings(args []string) []string {
	count := 0
	for count < len(args) && strings.IndexAny(args[count], "\"`") == 0 {
		count++
	}
	if count < 2 {
		return args
	}
	return slices.Concat([]string{t.addSet(strings.Join(args[:count], ", "))}, args[count:])
}

// pathType stands for a glob with no wildcard. A real glob matches no directory, which would disable the call.
// syzkaller-rust puts any file name there, so its saved programs need that option.
const pathType = "dialect_path"

func (t *translator) addPathType() string {
	if t.isFirst("type ", pathType) {
		t.added = append(t.added, "type "+pathType+"[PATH] [\nany filename\nnamed string[PATH]\n] [varlen]")
	}
	return pathType
}
