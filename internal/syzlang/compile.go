package syzlang

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// Result is a compiled set of descriptions.
type Result struct {
	Target *prog.Target
	// Dropped lists the declared calls that the architecture lacks a constant for.
	Dropped []Dropped
	// Unknown points at the constants that no .const file mentions: misspelt, or not yet extracted.
	Unknown []*diag.Error
	// Aggregates holds every struct and union that was laid out, by name.
	Aggregates map[string]prog.Type
}

// Dropped is a call that was left out of the target.
type Dropped struct {
	Name   string `json:"name"`
	Reason string `json:"reason"`
}

// The six calls keep their places in syzkaller's executor table, so IDs need them too.
const prelude = `
type bool8 int8[0:1]
type bool16 int16[0:1]
type bool32 int32[0:1]
type bool64 int64[0:1]
type boolptr intptr[0:1]
type fileoff[BASE] BASE
type filename string[filename]
type buffer[DIR] ptr[DIR, array[int8]]
type optional[T] [
	val	T
	void	void
] [varlen]
syz_builtin0() (disabled)
syz_builtin1() (disabled)
syz_builtin2() (disabled)
syz_builtin3() (disabled)
syz_builtin4() (disabled)
syz_builtin5() (disabled)
`

// PreludeFile is the File of the placeholder calls that every target has.
const PreludeFile = "<predefined>"

type compiler struct {
	arch   prog.Arch
	consts *constants
	files  []*file
	errs   []*diag.Error
	// withoutValues is set when only the names of constants are wanted, so sizes mean nothing.
	withoutValues bool

	types, sets, calls map[string]*decl

	resources  map[string]*resource
	intSets    map[*decl]map[uint64]string
	aggregates map[string]*aggregate
	byType     map[prog.Type]*aggregate
	// pending holds the aggregates in the order they were named; their fields are compiled later.
	pending []*aggregate
	// derived holds the arrays, whose sizes wait for their elements'.
	derived []*prog.ArrayType
	// pathNodes finds the text of a path by the address of its first element.
	pathNodes map[*string][]*node
	depth     int
	steps     int

	// used holds the first mention of each constant in each file.
	used map[*file]map[string]pos
	// missing names a constant with no value that the declaration being compiled has used.
	missing string
	// severalTails is set by CompileWithTails.
	severalTails bool
}

// Compile turns descriptions and their constants into the target for one architecture.
func Compile(sources []Source, arch string) (*Result, error) {
	return compileSources(sources, arch, false)
}

// CompileWithTails is Compile, but a struct that is not packed may end in several fields of no fixed size,
// as in syzkaller-rust's dialect.
func CompileWithTails(sources []Source, arch string) (*Result, error) {
	return compileSources(sources, arch, true)
}

func compileSources(sources []Source, arch string, severalTails bool) (*Result, error) {
	c, err := newCompiler(sources, arch)
	if err != nil {
		return nil, err
	}
	c.severalTails = severalTails
	calls, dropped := c.compileAll()
	if err := joinErrors(c.errs); err != nil {
		return nil, err
	}
	var resources []*prog.Resource
	for _, name := range slices.Sorted(maps.Keys(c.resources)) {
		resources = append(resources, c.resources[name].Resource)
	}
	result := &Result{
		Target:     prog.NewTarget(c.arch, calls, resources, c.consts.values),
		Dropped:    dropped,
		Unknown:    c.unknownConstants(),
		Aggregates: make(map[string]prog.Type, len(c.aggregates)),
	}
	for name, a := range c.aggregates {
		result.Aggregates[name] = a.typ
	}
	return result, nil
}

func newCompiler(sources []Source, archName string) (*compiler, error) {
	arch, ok := prog.Arches[archName]
	if !ok {
		return nil, fmt.Errorf("unknown architecture %q; the choices are %s",
			archName, strings.Join(slices.Sorted(maps.Keys(prog.Arches)), ", "))
	}
	c := &compiler{
		arch:  arch,
		types: map[string]*decl{}, sets: map[string]*decl{}, calls: map[string]*decl{},
		resources: map[string]*resource{}, intSets: map[*decl]map[uint64]string{},
		aggregates: map[string]*aggregate{}, byType: map[prog.Type]*aggregate{},
		used: map[*file]map[string]pos{}, pathNodes: map[*string][]*node{},
	}
	c.consts, c.errs = readConstants(sources, archName)
	for _, source := range append([]Source{{Name: PreludeFile, Text: prelude}}, sources...) {
		if source.IsConsts() {
			continue
		}
		f, err := parse(source)
		if err != nil {
			c.errs = append(c.errs, err)
			continue
		}
		c.files = append(c.files, f)
		c.used[f] = map[string]pos{}
		for _, d := range f.decls {
			c.try(func() { c.declare(d) })
		}
	}
	return c, joinErrors(c.errs)
}

func (c *compiler) declare(d *decl) {
	scope := c.types
	switch d.kind {
	case declCall:
		if !d.file.supports(c.arch.Name) {
			return
		}
		scope = c.calls
	case declSet:
		scope = c.sets
	default:
		if builtins[d.name] != nil {
			panic(d.errorf("choose another name", "%s is a built-in type", d.name))
		}
	}
	if first := scope[d.name]; first != nil {
		panic(d.errorf("the first is at "+first.String(), "%s is declared twice", d.name))
	}
	scope[d.name] = d
}

// compileAll compiles unused declarations too, so that their mistakes and constants are seen.
func (c *compiler) compileAll() (calls []*prog.Syscall, dropped []Dropped) {
	sizes := c.argumentWidths()
	for _, f := range c.files {
		if !f.supports(c.arch.Name) {
			continue
		}
		for _, n := range f.extra {
			c.try(func() { c.constant(n) })
		}
		for _, d := range f.decls {
			c.try(func() {
				if d.kind != declCall {
					c.checkUnused(d)
					return
				}
				if call := c.call(d, sizes[d]); c.missing == "" {
					calls = append(calls, call)
				} else {
					dropped = append(dropped,
						Dropped{d.name, fmt.Sprintf("%s has no value on %s", c.missing, c.arch.Name)})
				}
			})
		}
	}
	for i := 0; i < len(c.pending); i++ {
		c.try(func() { c.fill(c.pending[i]) })
	}
	if len(c.errs) == 0 && !c.withoutValues {
		c.layOutAll()
	}
	if len(c.errs) == 0 && !c.withoutValues {
		c.checkPaths(calls)
	}
	slices.SortFunc(calls, func(a, b *prog.Syscall) int { return strings.Compare(a.Name, b.Name) })
	return calls, dropped
}

func (c *compiler) checkUnused(d *decl) {
	switch {
	case d.kind == declSet && !c.isStringSet(d):
		c.intSet(d)
	case d.kind == declSet:
		c.stringSet(d)
	case d.kind == declResource:
		c.resource(d)
	case d.kind != declAlias && len(d.params) == 0:
		c.aggregate(d, &node{pos: d.pos, text: d.name})
	}
}

// More errors than this are mostly echoes of the first ones.
const maxErrors = 20

// try runs one step of the compilation and notes its error, if any.
func (c *compiler) try(step func()) {
	if len(c.errs) >= maxErrors || c.steps > maxSteps {
		return
	}
	c.depth = 0
	c.missing = ""
	err := diag.Catch[*diag.Error](step)
	if err != nil && !slices.ContainsFunc(c.errs, func(seen *diag.Error) bool { return *seen == *err }) {
		c.errs = append(c.errs, err)
	}
}

// maxSteps stops templates that multiply without end. All of syzkaller's take under a million.
const maxSteps = 5_000_000

// enter guards one level of recursion. The caller defers leave.
func (c *compiler) enter(at pos) {
	c.depth++
	if c.depth > maxNesting {
		panic(at.errorf("does it refer to itself?", "this nests more than %d deep", maxNesting))
	}
	c.spend(at, 1)
}

func (c *compiler) leave() { c.depth-- }

func (c *compiler) spend(at pos, steps int) {
	c.steps += steps
	if c.steps > maxSteps {
		panic(at.errorf("does a template multiply itself?", "the descriptions expand to more than %d parts", maxSteps))
	}
}

func joinErrors(errs []*diag.Error) error {
	var all []error
	for _, err := range errs[:min(len(errs), maxErrors)] {
		all = append(all, err)
	}
	return errors.Join(all...)
}

func (c *compiler) unknownConstants() []*diag.Error {
	var unknown []*diag.Error
	for _, f := range c.files {
		first := len(unknown)
		for name, at := range c.used[f] {
			if _, ok := c.consts.listed[name]; !ok {
				err := at.errorf("if it is spelt right, run 'longtail desc extract'", "unknown constant %s", name)
				// Suggestions are slow, and a file that was never extracted lacks thousands of names.
				if len(unknown) < maxErrors {
					err.Hint = cmp.Or(diag.DidYouMean(name, maps.Keys(c.consts.listed)), err.Hint)
				}
				unknown = append(unknown, err)
			}
		}
		slices.SortFunc(unknown[first:], func(a, b *diag.Error) int { return cmp.Or(a.Line-b.Line, a.Col-b.Col) })
	}
	return unknown
}
