// Package ioctls describes a driver's commands from its C header or source. The compiler gives
// their numbers and types; names and the driver's code suggest what the integers mean.
package ioctls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/syzlang/extract"
	"longtail/internal/syzlang/generate/emit"
)

// Driver is what one C file says about a device.
type Driver struct {
	// Devices holds the paths of the files that the source makes.
	Devices []string

	path, arch string
	source     *source
	commands   []*command
	// structs holds the types that a command of unknown argument may take.
	structs []string
	facts   *fieldFacts
	// flaw is the compiler's first complaint, if only the file's types compile.
	flaw string
	answers
}

// ErrNoCommands is the error of describing a file that has no ioctls.
var ErrNoCommands = errors.New("no ioctl commands")

const (
	maxBrackets = 200
	maxCommands = 10_000
)

// Read compiles a header or a source against a kernel tree. Text is the file's, and module the name
// of the module that it is a part of.
func Read(ctx context.Context, tree extract.Tree, path, text, module string) (*Driver, error) {
	if tokenize(text).depth() > maxBrackets {
		return nil, fmt.Errorf("%s nests brackets more than %d deep; is it C?", path, maxBrackets)
	}
	scratch, err := os.MkdirTemp("", "longtail-generate")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	c, err := newCompiler(tree, path, emit.Ident(module), scratch)
	if err != nil {
		return nil, err
	}
	preprocessed, err := c.preprocess(ctx)
	if err != nil {
		return nil, err
	}
	s := readSource(preprocessed, c.owns)
	if s.own.depth() > maxBrackets {
		return nil, fmt.Errorf("a header of %s nests brackets more than %d deep; is it C?", path, maxBrackets)
	}
	d := &Driver{Devices: s.devices(), path: path, arch: cmp.Or(tree.Arch, "amd64"), source: s}
	if problem := diag.Catch[tooComplex](func() { d.analyse(c.isHeader()) }); problem != "" {
		return nil, fmt.Errorf("%s: %s; split it, or name only its header", path, problem)
	}
	if len(d.commands) == 0 {
		return d, nil
	}
	d.answers, err = c.ask(ctx, d.questions())
	// A kernel's own driver may need options that this build lacks, which its types seldom do.
	if refusal, ok := errors.AsType[rejection](err); ok && !c.isHeader() &&
		strings.HasPrefix(c.input, c.tree.Source+"/") {
		c.reduced = withoutCode(preprocessed, c.input, s)
		if answers, again := c.ask(ctx, d.questions()); again == nil {
			d.answers, d.flaw, err = answers, errorLine.FindString(refusal.complaints), nil
		}
	}
	d.facts.values = d.values
	d.noteHandles()
	return d, err
}

func (d *Driver) analyse(isHeader bool) {
	s := d.source
	d.commands = s.commands(isHeader)
	if len(d.commands) > maxCommands {
		panic(tooComplex(fmt.Sprintf("it has more than %d commands", maxCommands)))
	}
	if !isHeader {
		d.structs = s.copiedTypes()
	} else if !slices.ContainsFunc(d.commands, func(c *command) bool { return c.encoded }) {
		d.structs = s.structs()
	}
	d.facts = s.fieldFacts(s.interfaceFiles(d.commands))
}

func pointerTo(cType string) string { return "(" + cType + " *)0" }

func (d *Driver) questions() (all []question) {
	for _, c := range d.commands {
		all = append(all, question{c.expression, false})
		if c.encoded {
			all = append(all, question{c.expression, true})
		}
		if c.pointee != "" {
			all = append(all, question{pointerTo(c.pointee), true})
		}
	}
	for _, cType := range d.structs {
		all = append(all, question{pointerTo(cType), true})
	}
	for _, name := range d.facts.constants() {
		all = append(all, question{name, false})
	}
	return all
}

// Handles reports whether the file's own code tells commands apart, rather than only including
// their definitions.
func (d *Driver) Handles() bool {
	return slices.ContainsFunc(d.commands, func(c *command) bool { return c.handled }) ||
		slices.ContainsFunc(d.source.handlers("unlocked_ioctl", "ioctl", "proc_ioctl"), func(name string) bool {
			return d.source.functions[name] != nil
		})
}
