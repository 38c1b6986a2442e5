package syzlang

import (
	"maps"
	"slices"
)

// Define is a "define NAME C-expression" line.
type Define struct {
	Name, Value string
}

// Needs says which constants one description file uses and where C finds them.
type Needs struct {
	File              string
	Includes, IncDirs []string
	Defines           []Define
	// Names is sorted.
	Names []string
}

// ConstantNeeds returns the needs of each description file that has constants to extract on arch.
func ConstantNeeds(sources []Source, arch string) ([]Needs, error) {
	c, err := newCompiler(slices.DeleteFunc(slices.Clone(sources), Source.IsConsts), arch)
	if err != nil {
		return nil, err
	}
	c.withoutValues = true
	c.compileAll()
	if err := joinErrors(c.errs); err != nil {
		return nil, err
	}
	var all []Needs
	for _, f := range c.files {
		names := slices.Collect(maps.Keys(c.used[f]))
		for _, define := range f.defines {
			names = append(names, define.Name)
		}
		slices.Sort(names)
		if len(names) > 0 && !f.noExtract && f.supports(arch) {
			all = append(all, Needs{f.name, f.includes, f.incdirs, f.defines, slices.Compact(names)})
		}
	}
	return all, nil
}
