package kernel

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"
)

// dependencies gives, for each option, those that must be on for it. It knows only conditions that are a plain
// option, alone or joined by &&. See Documentation/kbuild/kconfig-language.rst.
type dependencies map[string][]string

var (
	kconfigLine = regexp.MustCompile(
		`^(?:(config|menuconfig|if|endif|menu|endmenu|choice|endchoice|comment|source)|\s+(depends on))\b\s*([^#]*)`)
	plainOption = regexp.MustCompile(`^[A-Z0-9_]+$`)
	brackets    = regexp.MustCompile(`\([^()]*\)`)
)

func plainOptionsOf(condition string) (options []string) {
	condition = brackets.ReplaceAllString(condition, "?")
	if strings.Contains(condition, "||") {
		return nil
	}
	for term := range strings.SplitSeq(condition, "&&") {
		if term = strings.TrimSpace(term); plainOption.MatchString(term) {
			options = append(options, term)
		}
	}
	return options
}

// read follows a file's 'source' lines. Open holds the conditions of the blocks around it.
func (d dependencies) read(tree fs.FS, name, arch string, open [][]string) {
	// Files that source each other would never end.
	const maxDepth = 64
	text, err := fs.ReadFile(tree, name)
	if err != nil || len(open) > maxDepth {
		return
	}
	open = append(slices.Clone(open), nil)
	outside, addTo := len(open), func([]string) {}
	for line := range strings.Lines(strings.ReplaceAll(string(text), "\\\n", " ")) {
		match := kconfigLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		switch rest := strings.TrimSpace(match[3]); match[1] {
		case "":
			addTo(plainOptionsOf(rest))
		case "config", "menuconfig":
			d[rest] = slices.Concat(open...)
			addTo = func(options []string) { d[rest] = append(d[rest], options...) }
		case "if":
			open = append(open, plainOptionsOf(rest))
		case "menu", "choice":
			open = append(open, nil)
			at := len(open) - 1
			addTo = func(options []string) { open[at] = append(open[at], options...) }
		case "source":
			d.read(tree, strings.ReplaceAll(strings.Trim(rest, `"`), "$(SRCARCH)", arch), arch, open)
		case "comment":
			addTo = func([]string) {}
		default:
			open = open[:max(len(open)-1, outside)]
			addTo = func([]string) {}
		}
	}
}

// WithDependencies adds to some CONFIG_ names those that they need, and that are off.
func (g Gates) WithDependencies(options []string) []string {
	d := dependencies{}
	d.read(g.Source, "Kconfig", sourceArch[g.Arch], nil)
	options = slices.Clone(options)
	for i := 0; i < len(options); i++ {
		for _, needed := range d[strings.TrimPrefix(options[i], "CONFIG_")] {
			if g.Config[needed] != "y" && !slices.Contains(options, "CONFIG_"+needed) {
				options = append(options, "CONFIG_"+needed)
			}
		}
	}
	return options
}
