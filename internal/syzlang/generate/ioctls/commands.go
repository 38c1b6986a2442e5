package ioctls

import (
	"regexp"
	"slices"
	"strings"

	"longtail/internal/syzlang/generate/emit"
)

// command is a candidate for an ioctl, until the compiler has given it a number.
type command struct {
	name string
	// expression is the name, with an argument if the macro takes one.
	expression string
	// encoded is set if the number holds a direction and a size, as _IOW's does.
	encoded bool
	usage
}

var oldNumber = regexp.MustCompile(`^0[xX]([[:xdigit:]]{2})[[:xdigit:]]{2}$`)

// commands returns those that the input handles, mentions or defines.
func (s *source) commands(isHeader bool) (all []*command) {
	labels, usages := s.usages()
	seen := map[string]bool{}
	add := func(name string) {
		m := s.macros[name]
		c := &command{name: name, expression: name, encoded: s.isCommand(m, 0)}
		if m != nil && m.params != nil {
			if len(m.params) != 1 {
				return
			}
			c.expression += sampleArgument(m.params[0])
		}
		if u := usages[name]; u != nil {
			c.usage = *u
		}
		if !seen[name] {
			all = append(all, c)
			seen[name] = true
		}
	}
	for _, label := range labels {
		add(label)
	}
	for _, t := range s.own {
		if s.isCommand(s.macros[t], 0) && !strings.HasPrefix(t, "_IO") {
			add(t)
		}
	}
	for _, m := range s.defined {
		if m.own && s.isCommand(m, 0) && !strings.HasPrefix(m.name, "_IO") {
			add(m.name)
		}
	}
	if isHeader && len(all) == 0 {
		for _, name := range s.oldCommands() {
			add(name)
		}
	}
	return all
}

// sampleArgument fills in a macro such as EVIOCGNAME(len) or EVIOCGABS(axis).
func sampleArgument(param string) string {
	if emit.HasWord(param, "len", "length", "size", "sz") {
		return "(64)"
	}
	return "(0)"
}

// oldCommands returns the commands of a header from before _IO: a header that speaks of ioctls,
// with a run of 16-bit numbers that share their high byte.
func (s *source) oldCommands() (names []string) {
	const shortestRun = 3
	if !slices.ContainsFunc(s.ownFiles, func(file string) bool {
		return strings.Contains(strings.ToLower(s.text[file].String()), "ioctl")
	}) {
		return nil
	}
	runs, longest := map[string][]string{}, ""
	for _, m := range s.defined {
		if number := oldNumber.FindStringSubmatch(m.body); m.own && number != nil && number[1] != "00" {
			kind := strings.ToLower(number[1])
			runs[kind] = append(runs[kind], m.name)
			if len(runs[kind]) > len(runs[longest]) {
				longest = kind
			}
		}
	}
	if len(runs[longest]) < shortestRun {
		return nil
	}
	return runs[longest]
}

// interfaceFiles returns the input's own files, and those that define its commands.
func (s *source) interfaceFiles(commands []*command) []string {
	files := slices.Clone(s.ownFiles)
	for _, c := range commands {
		if m := s.macros[c.name]; m != nil && !slices.Contains(files, m.file) {
			files = append(files, m.file)
		}
	}
	return files
}

// structs returns the types that the input itself defines.
func (s *source) structs() (types []string) {
	for i, t := range s.own {
		if t == "struct" && isName(s.own.at(i+1)) && s.own.at(i+2) == "{" {
			types = append(types, "struct "+s.own[i+1])
		}
	}
	return types
}
