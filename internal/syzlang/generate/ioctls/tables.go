package ioctls

import (
	"slices"
	"strings"
)

// tableRow is a command with the function that a table gives for it.
type tableRow struct {
	label   string
	handler *function
}

// tableRows finds the entries of initialisers that name one command and one of the source's functions:
// {CMD, handler}, ENTRY(CMD, handler) or [_IOC_NR(CMD)] = handler.
func (s *source) tableRows() (rows []tableRow) {
	for i := 0; i < len(s.own); {
		table, next := s.own.group(i)
		if s.own[i] == "{" && s.own.at(i-1) == "=" {
			for _, entry := range table.split() {
				var labels []string
				var handlers []*function
				for _, name := range entry {
					if f := s.functions[name]; f != nil {
						handlers = append(handlers, f)
					} else if s.isCommand(s.macros[name], 0) && !strings.HasPrefix(name, "_IO") {
						labels = append(labels, name)
					}
				}
				if len(labels) == 1 && len(handlers) == 1 {
					rows = append(rows, tableRow{labels[0], handlers[0]})
				}
			}
		}
		i = next
	}
	return rows
}

// usageOfHandler follows the parameter that can be a command's argument. With none, the table's
// owner has copied it, and the command's own definition must say what it is.
func (s *source) usageOfHandler(f *function) *usage {
	u := &usage{handled: true, shared: true}
	for place, param := range slices.Backward(f.params) {
		if slices.Contains(param, "__user") || slices.Contains(param, "long") && !slices.Contains(param, "*") {
			u.shared = false
			(&tracer{s, u, map[*function]bool{f: true}}).trace(f, f.body, s.aliases(f, place))
			break
		}
	}
	return u
}
