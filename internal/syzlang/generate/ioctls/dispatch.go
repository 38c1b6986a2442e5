package ioctls

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/ctoken"
)

// dispatch is how a function tells commands apart: by a switch on a parameter, or by comparing it.
type dispatch struct {
	// argument is the place of the parameter after the command.
	argument int
	cases    []commandCase
	// outside is the code that belongs to no one command.
	outside tokens
}

type commandCase struct {
	label string
	code  tokens
}

var commandName = regexp.MustCompile(`cmd|command|ioctl|req|code`)

// dispatchOf returns nil for a function that takes no command. Those for 32-bit programs are left out too.
func (s *source) dispatchOf(f *function) *dispatch {
	const mostParams = 16
	if strings.Contains(f.name, "compat") || len(f.params) > mostParams {
		return nil
	}
	for place := range len(f.params) - 1 {
		d := &dispatch{argument: place + 1}
		d.read(s, f.body, f.param(place))
		encoded := func(c commandCase) bool { return s.isCommand(s.macros[c.label], 0) }
		if slices.ContainsFunc(d.cases, encoded) ||
			len(d.cases) > 0 && strings.Contains(f.name, "ioctl") && commandName.MatchString(f.param(place)) {
			return d
		}
	}
	return nil
}

func (d *dispatch) read(s *source, body tokens, command string) {
	for i := 0; i < len(body); i++ {
		if t := body[i]; t == "switch" || t == "if" {
			subject, next := body.group(i + 1)
			block, end := body.group(next)
			if body.at(next) != "{" {
				block = body.statement(next)
				end = next + len(block)
			}
			if t == "switch" && (slices.Equal(subject, tokens{command}) ||
				slices.Equal(subject, tokens{"_IOC_NR", "(", command, ")"})) {
				d.readSwitch(block)
				i = end - 1
				continue
			}
			for j := range subject {
				if subject[j] == command && subject.at(j+1) == "=" && subject.at(j+2) == "=" &&
					constantName.MatchString(subject.at(j+3)) {
					s.spend(subject)
					s.spend(block)
					d.cases = append(d.cases, commandCase{subject[j+3], slices.Concat(subject, block)})
					if len(subject) == 4 {
						i = min(end, len(body)) - 1
					}
				}
			}
		}
		d.outside = append(d.outside, body[i])
	}
}

// readSwitch relies on the kernel's rule that a case with code runs into the next only by "fallthrough".
func (d *dispatch) readSwitch(block tokens) {
	var labels []string
	var starts []int
	finish := func(end int) {
		for i, label := range labels {
			d.cases = append(d.cases, commandCase{label, block[min(starts[i], end):end]})
		}
		labels = nil
		starts = nil
	}
	depth := 0
	for i, t := range block {
		depth += ctoken.Nesting(t)
		if depth != 0 || t != "case" && t != "default" {
			continue
		}
		if block.at(i-1) != ":" && block.at(i-2) != "fallthrough" {
			finish(i)
		}
		if t == "case" && isName(block.at(i+1)) && block.at(i+2) == ":" {
			labels = append(labels, block[i+1])
			starts = append(starts, i+3)
		} else if t == "case" && block.at(i+1) == "_IOC_NR" && block.at(i+5) == ":" {
			labels = append(labels, block[i+3])
			starts = append(starts, i+6)
		}
	}
	finish(len(block))
}

// usages returns the commands that the source tells apart, in order, with what each does.
func (s *source) usages() (labels []string, usages map[string]*usage) {
	usages = map[string]*usage{}
	s.fileOperations = s.ioctlHandlers()
	for _, f := range s.ordered {
		f.dispatch = s.dispatchOf(f)
	}
	for _, f := range s.ordered {
		if f.dispatch == nil {
			continue
		}
		known := s.aliases(f, f.dispatch.argument)
		shared := usedOutside(f.dispatch.outside, known)
		copies := s.copiedFirst(f, known)
		for _, c := range f.dispatch.cases {
			if usages[c.label] == nil {
				labels = append(labels, c.label)
				usages[c.label] = &usage{handled: true}
			}
			u := usages[c.label]
			u.shared = u.shared || shared
			u.dispatchers = append(u.dispatchers, f.name)
			if len(s.fileOperations) > 0 {
				u.makes = cmp.Or(u.makes, s.kindMadeBy(c.code, 0))
			}
			(&tracer{s, u, map[*function]bool{f: true}}).trace(f, c.code, known)
			for _, name := range c.code {
				if cType := copies[name]; cType != "" {
					u.used = true
					u.pointer = true
					u.in = true
					u.pointee = cmp.Or(u.pointee, cType)
				}
			}
		}
	}
	for _, row := range s.tableRows() {
		if usages[row.label] == nil {
			labels = append(labels, row.label)
			usages[row.label] = s.usageOfHandler(row.handler)
		}
	}
	return labels, usages
}

// usedOutside reports whether code does more with the variables than set one from another.
func usedOutside(code tokens, known variables) bool {
	for i := 0; i < len(code); i++ {
		if _, ok := known[code[i]]; !ok || code[:i+1].member() != "" {
			continue
		}
		value := code.statement(i + 2)
		if _, copied := known[value.operand()]; code.at(i+1) != "=" || !copied {
			return true
		}
		i += 1 + len(value)
	}
	return false
}
