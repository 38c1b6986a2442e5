package repro

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/corpus/exchange"
	"longtail/internal/prog"
)

// History is the programs that ran before a crash, oldest first.
type History struct {
	Programs []*prog.Prog
	// InFlight holds the last program of each proc, newest first.
	InFlight []*prog.Prog
	// Unreadable counts the programs that do not fit the descriptions.
	Unreadable int
	// Draft is what an earlier search has made of them, or nil.
	Draft *Draft
}

// related returns the programs that mount the same file system as one in flight or, with no mount, end in the same
// description file. A cycle of locks is often made by a few such programs, among a hundred others.
func (h History) related() []*prog.Prog {
	subjects := func(p *prog.Prog) (names []string) {
		for _, c := range p.Calls {
			if name := c.FileSystem(); name != "" {
				names = append(names, name)
			}
		}
		if names == nil {
			return []string{p.Calls[len(p.Calls)-1].Meta.File}
		}
		return names
	}
	var wanted []string
	for _, p := range h.InFlight {
		wanted = append(wanted, subjects(p)...)
	}
	return slices.DeleteFunc(slices.Clone(h.Programs), func(p *prog.Prog) bool {
		return !slices.ContainsFunc(subjects(p), func(name string) bool { return slices.Contains(wanted, name) })
	})
}

// maxHistory bounds the programs taken from the end of a log.
const maxHistory = 1000

var (
	programStart = regexp.MustCompile(`executing program (\d+).*:\s*$`)
	callLine     = regexp.MustCompile(`^\s*(?:r\d+\s*=\s*)?[a-z_][\w$]*\(`)
)

var loggedFault = regexp.MustCompile(`fault-call:(\d+) fault-nth:(\d+)`)

// readFault returns the fault that older logs name in a program's heading, or nil.
func readFault(heading string) optionsLine {
	if match := loggedFault.FindStringSubmatch(heading); match != nil {
		return optionsLine{"fault": "true", "faultcall": match[1], "faultnth": match[2]}
	}
	return nil
}

// readRustHistory reads the one program that syzkaller-rust saves with a crash.
func readRustHistory(target *prog.Target, text string) (History, error) {
	p, err := exchange.ReadSaved(target, text)
	if err != nil {
		return History{}, err
	}
	return History{Programs: []*prog.Prog{p}, InFlight: []*prog.Prog{p}}, nil
}

// readHistory reads a log in syzkaller's form, where console lines may lie among the calls, or else one program.
func readHistory(target *prog.Target, text string) (h History, err error) {
	type entry struct {
		proc, heading string
		text          *strings.Builder
	}
	var entries []entry
	programs, _, hasConsole := strings.Cut(text, "\nkernel console output")
	for line := range strings.Lines(programs) {
		if match := programStart.FindStringSubmatch(line[:min(len(line), 200)]); match != nil {
			next := entry{match[1], match[0], new(strings.Builder)}
			entries = append(entries[max(len(entries)+1-maxHistory, 0):], next)
		} else if len(entries) > 0 && callLine.MatchString(line) {
			entries[len(entries)-1].text.WriteString(line)
		}
	}
	if len(entries) == 0 && !hasConsole {
		entries = []entry{{text: new(strings.Builder)}}
		entries[0].text.WriteString(text)
	}
	procs := map[string]bool{}
	for _, e := range slices.Backward(entries) {
		p, parseErr := target.Parse(e.text.String(), prog.Lenient)
		if parseErr == nil {
			parseErr = readFault(e.heading).injectFault(p)
		}
		if parseErr != nil {
			h.Unreadable++
			err = cmp.Or(err, parseErr)
		} else if len(p.Calls) > 0 {
			h.Programs = append(h.Programs, p)
			if !procs[e.proc] {
				h.InFlight = append(h.InFlight, p)
				procs[e.proc] = true
			}
		}
	}
	slices.Reverse(h.Programs)
	switch {
	case len(h.Programs) > 0:
		return h, nil
	case err != nil:
		return h, fmt.Errorf(
			"no program in it can be read; if it is syzkaller's, pass its checkout as --descriptions: %w", err)
	}
	return h, errors.New(`it holds no program: no call, and none after a line "executing program N:"`)
}
