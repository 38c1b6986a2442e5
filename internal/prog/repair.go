package prog

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/diag"
)

// MaxRepairSize bounds the text that is repaired. No model writes a longer program.
const MaxRepairSize = 256 << 10

// Repaired is a program that parses strictly, and what was changed to make it so.
type Repaired struct {
	Prog  *Prog
	Text  string
	Fixes []string
	// Written counts the distinct names that the text gave as calls, and Kept those that became calls.
	Written, Kept int
}

// repairLog is the state of a repair, beside that of its reader.
type repairLog struct {
	wanted  *Syscall
	fixes   []string
	guesses int
	// closers holds the brackets that the open lists wait for.
	closers []byte
	// made holds the results of the calls so far.
	made []*Arg
}

const maxListedFixes = 200

func (s *lineScanner) fix(format string, args ...any) {
	if log := s.repair; len(log.fixes) < maxListedFixes {
		text := diag.Printable(fmt.Sprintf("%.200s", fmt.Sprintf(format, args...)))
		if s.line > 0 {
			text = fmt.Sprintf("line %d: %s", s.line, text)
		}
		addIf(&log.fixes, text, true)
	}
}

// Repair makes a program of text that may hold prose, wrong names and values that do not fit.
// If wanted is not nil, the program holds that call. A valid program comes back as it is.
func (t *Target) Repair(text string, wanted *Syscall) (Repaired, error) {
	holdsWanted := func(p *Prog) bool {
		return len(p.Calls) > 0 && (wanted == nil || slices.Contains(p.Syscalls(), wanted))
	}
	if p, err := t.Parse(text, Strict); err == nil && holdsWanted(p) {
		distinct := len(slices.Compact(slices.Sorted(slices.Values(p.CallNames()))))
		return Repaired{p, text, []string{}, distinct, distinct}, nil
	}
	switch {
	case len(text) > MaxRepairSize:
		return Repaired{}, fmt.Errorf("the text is not a valid program, and is over the limit of %d KiB for repair",
			MaxRepairSize>>10)
	case wanted != nil && wanted.Attrs.Disabled:
		return Repaired{}, fmt.Errorf("%s is marked disabled in the descriptions", wanted.Name)
	}
	r, p := t.newReader(Lenient), &Prog{Target: t}
	r.repair = &repairLog{wanted: wanted, fixes: []string{}}
	statements := r.statements(text)
	missing := wanted
	if slices.ContainsFunc(statements, func(s statement) bool { return t.Syscall(s.name) == wanted }) {
		missing = nil
	}
	written, nameOf := map[string]bool{}, map[*Call]string{}
	for _, s := range statements {
		written[s.name] = true
		if c := r.mendCall(s, missing); c != nil {
			nameOf[c] = s.name
			p.Calls = append(p.Calls, c)
			if c.Meta == missing {
				missing = nil
			}
		}
	}
	r.line = 0
	if len(p.Calls) == 0 {
		return Repaired{Fixes: r.repair.fixes},
			errors.New("the text holds no call that can be mended; write one a line, such as getpid()")
	}
	if !holdsWanted(p) {
		r.fix("added %s, which was missing", wanted.Name)
		p.Calls = append(p.Calls, r.bindOrDefault(wanted, &value{}))
	}
	if dropped := p.shorten(wanted); dropped > 0 {
		r.fix("dropped %d calls, repeated ones first, to stay within %d", dropped, MaxCalls)
	}
	p.dropDanglingLinks()
	p.placePointers()
	repaired := Repaired{Text: p.Text(), Fixes: r.repair.fixes, Written: len(written)}
	for _, c := range p.Calls {
		delete(written, nameOf[c])
	}
	repaired.Kept = repaired.Written - len(written)
	var err error
	repaired.Prog, err = t.Parse(repaired.Text, Strict)
	return repaired, err
}

// RepairFor is Repair with the call given by its name, or by "" for none.
func (t *Target) RepairFor(text, name string) (Repaired, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return t.Repair(text, nil)
	}
	wanted, err := t.Find(name)
	if err != nil {
		return Repaired{}, err
	}
	return t.Repair(text, wanted)
}

// mendCall returns nil if nothing can be made of a statement. Missing is a call that the program lacks.
func (r *textReader) mendCall(s statement, missing *Syscall) *Call {
	r.text = s.arguments
	r.at = 0
	r.line = s.line
	r.depth = 0
	written := &value{defines: s.variable, items: r.list(')')}
	meta := r.target.Syscall(s.name)
	if meta == nil {
		meta = r.guessCall(s.name, written.items, missing)
		if meta == nil {
			r.fix("dropped the unknown call %q", s.name)
			return nil
		}
		r.fix("took the unknown call %q for %s", s.name, meta.Name)
	} else if opener := r.openerOf(meta, written.items); opener != nil && meta != r.repair.wanted {
		r.fix("took %s for %s, which opens that file", s.name, opener.Name)
		meta = opener
	}
	if meta.Attrs.Disabled {
		r.fix("dropped %s, which is marked disabled", meta.Name)
		return nil
	}
	c := r.bindOrDefault(meta, written)
	if r.accept('(') && diag.Catch[*diag.Error](func() { r.props(&c.Props) }) != nil {
		c.Props = Props{}
	}
	if r.peek() != '\n' {
		r.fix("dropped the text after the call")
	}
	return c
}

func (r *textReader) bindOrDefault(meta *Syscall, written *value) (c *Call) {
	values, bytes := r.values, r.bytes
	if problem := diag.Catch[*diag.Error](func() { c = r.bind(meta, written) }); problem != nil {
		r.fix("gave %s default arguments: %s", meta.Name, problem.Message)
		r.values, r.bytes, c = values, bytes, r.target.defaultCall(meta)
		clear(r.defined)
		c.eachArg(r.complete)
		c.assignLengths(nil)
	}
	before := len(r.repair.made)
	c.eachSource(func(a *Arg) { r.repair.made = append(r.repair.made, a) })
	// The author took what the call stores in memory for what it returns.
	if made := r.repair.made[before:]; written.defines != "" && c.Ret == nil && len(made) > 0 {
		r.fix("took %s for the resource that %s stores in memory", written.defines, meta.Name)
		r.variables[written.defines] = made[0]
	}
	return c
}

// shorten cuts a program that has run away, and counts the calls that it drops.
func (p *Prog) shorten(keep *Syscall) (dropped int) {
	counts := map[*Syscall]int{}
	for _, c := range p.Calls {
		counts[c.Meta]++
	}
	for ; len(p.Calls) > MaxCalls; dropped++ {
		worst := -1
		for i, c := range p.Calls {
			if (c.Meta != keep || counts[keep] > 1) && (worst < 0 || counts[c.Meta] >= counts[p.Calls[worst].Meta]) {
				worst = i
			}
		}
		counts[p.Calls[worst].Meta]--
		p.Calls = slices.Delete(p.Calls, worst, worst+1)
	}
	return dropped
}
