package kernel

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Gates tells from the makefiles and the conditionals which code a config leaves out, with no need to compile.
// It knows only the usual forms, and takes any other for open.
type Gates struct {
	Source fs.FS
	Config Config
	// Arch is amd64 or arm64.
	Arch string
	// consulted, if set, is told of each option that the makefiles ask for.
	consulted func(option string)
}

// OfLine says why a line is not built, or returns "".
func (g Gates) OfLine(name string, text []string) func(line int) string {
	whole, closed := g.ofFile(name), g.conditionals(text)
	return func(line int) string { return cmp.Or(whole, closed[line]) }
}

// sourceArch gives the names of the directories in arch/.
var sourceArch = map[string]string{"amd64": "x86", "arm64": "arm64"}

func (g Gates) ofFile(name string) string {
	own := sourceArch[g.Arch]
	if parts := strings.Split(name, "/"); len(parts) > 2 && parts[0] == "arch" && parts[1] != own {
		return "it is for another architecture"
	}
	if path.Ext(name) == ".h" || !fs.ValidPath(name) {
		return ""
	}
	// The outermost closed option is the one to set first.
	reason := g.ofEntry(path.Dir(name), strings.TrimSuffix(path.Base(name), path.Ext(name))+".o", 0)
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		reason = cmp.Or(g.ofEntry(path.Dir(dir), path.Base(dir)+"/", 0), reason)
	}
	return reason
}

var (
	listRule   = regexp.MustCompile(`(?m)^\s*([\w-]+?)-(y|objs|\$[({].*[)}])\s*[:+]?=(.*)$`)
	optionName = regexp.MustCompile(`CONFIG_(\w+)`)
)

// ofEntry returns a reason if every list that holds an object or a directory is closed.
func (g Gates) ofEntry(dir, entry string, depth int) (reason string) {
	text, err := fs.ReadFile(g.Source, path.Join(dir, "Kbuild"))
	if err != nil {
		text, _ = fs.ReadFile(g.Source, path.Join(dir, "Makefile"))
	}
	const maxDepth = 3
	for _, rule := range listRule.FindAllStringSubmatch(strings.ReplaceAll(string(text), "\\\n", " "), -1) {
		if !slices.Contains(strings.Fields(rule[3]), entry) {
			continue
		}
		closed := ""
		if whole := rule[1] + ".o"; whole != entry && rule[1] != "obj" && depth < maxDepth {
			closed = g.ofEntry(dir, whole, depth+1)
		} else if whole == entry && rule[1] != "obj" {
			continue
		}
		if option := optionName.FindStringSubmatch(rule[2]); option != nil && !strings.Contains(rule[2], "if") {
			closed = cmp.Or(closed, g.needs(option[1]))
		}
		reason = closed
		if closed == "" {
			break
		}
	}
	return reason
}

// OptionsOf returns the config's lines that have a file built.
func (g Gates) OptionsOf(name string) (lines []string) {
	g.consulted = func(option string) {
		if value := g.Config[option]; value == "y" || value == "m" {
			lines = append(lines, "CONFIG_"+option+"="+value)
		}
	}
	g.ofFile(name)
	return lines
}

// Lacking returns the options that must be turned on to have a file built.
func (g Gates) Lacking(name string) (options []string) {
	g.consulted = func(option string) {
		if value := g.Config[option]; value != "y" && value != "m" {
			options = append(options, "CONFIG_"+option)
		}
	}
	if reason := g.ofFile(name); !strings.HasPrefix(reason, "CONFIG_") {
		return nil
	}
	return options
}

func (g Gates) needs(option string) string {
	if g.consulted != nil {
		g.consulted(option)
	}
	switch g.Config[option] {
	case "y":
		return ""
	case "m":
		return fmt.Sprintf("CONFIG_%s is a module; it needs =y", option)
	}
	return fmt.Sprintf("CONFIG_%s is not set", option)
}

var (
	directive = regexp.MustCompile(`^\s*#\s*(if|ifdef|ifndef|elif|else|endif)\b\s*(.*?)\s*(?:/[*/].*)?$`)
	oneOption = regexp.MustCompile(`^(!)?\s*(?:(?:defined|IS_ENABLED|IS_BUILTIN)\s*\(?\s*)?CONFIG_(\w+)\s*\)?$`)
)

// conditionals returns the reasons of the lines that the preprocessor drops.
func (g Gates) conditionals(text []string) map[int]string {
	// Each open conditional has the reason that closes its present branch, and the one for its later ones.
	type branches struct{ present, later string }
	var open []branches
	closed := map[int]string{}
	for i, line := range text {
		switch match := directive.FindStringSubmatch(line); {
		case match == nil:
		case strings.HasPrefix(match[1], "if"):
			var b branches
			if test := oneOption.FindStringSubmatch(match[2]); test != nil && g.Config[test[2]] != "m" &&
				!strings.HasSuffix(test[2], "_MODULE") {
				b.present = g.needs(test[2])
				if cmp.Or(g.Config[test[2]], "n") != "n" {
					b = branches{later: fmt.Sprintf("CONFIG_%s is set", test[2])}
				}
				if (match[1] == "ifndef") != (test[1] == "!") {
					b = branches{b.later, b.present}
				}
			}
			open = append(open, b)
		case len(open) == 0:
		case match[1] == "endif":
			open = open[:len(open)-1]
		default:
			open[len(open)-1].present = open[len(open)-1].later
		}
		if at := slices.IndexFunc(open, func(b branches) bool { return b.present != "" }); at >= 0 {
			closed[i+1] = open[at].present
		}
	}
	return closed
}
