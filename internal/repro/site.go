package repro

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"longtail/internal/cover"
	"longtail/internal/cover/codemap"
	"longtail/internal/kernel"
)

// Kernel is what is known of the guests' kernel.
type Kernel struct {
	// Config is nil if it cannot be read.
	Config kernel.Config
	Faults bool
	// Symbols gives nil without a vmlinux, and Code also without KCOV or debug information. Both are slow.
	Symbols func() *kernel.Symbols
	Code    func() *codemap.Map
}

// site is a crash's stack as it lies in another kernel, where a function may be renamed, inlined, moved or gone.
type site struct {
	symbols *kernel.Symbols
	code    *codemap.Map
	// names has the functions that are not inlined.
	names  map[string]bool
	places []place
}

type place struct {
	Frame
	// exists is set if the kernel has a function of this name. Definitions lists those that give coverage.
	exists      bool
	definitions []codemap.Function
	// home is the file that has the function or would have it, or "" if the kernel has no such file.
	home string
}

// directory returns where the function is, or was on the kernel that crashed, or "".
func (p place) directory() string {
	directory, _ := path.Split(cmp.Or(p.home, p.File))
	return directory
}

func (k Kernel) locate(stack []Frame) *site {
	s := &site{symbols: k.Symbols()}
	if s.symbols != nil {
		s.names, s.code = s.symbols.FunctionNames(), k.Code()
	}
	homes := map[string]string{}
	for _, frame := range stack {
		p := place{Frame: frame, definitions: s.definitionsOf(frame)}
		p.exists = s.names[frame.Function] || len(p.definitions) > 0
		if len(p.definitions) > 0 {
			p.home = p.definitions[0].File.Path
			homes[frame.File] = p.home
		}
		s.places = append(s.places, p)
	}
	for i := range s.places {
		p := &s.places[i]
		if p.home != "" || p.File == "" || s.code == nil {
			continue
		}
		// If the file is gone, its other functions show where it went.
		p.home = cmp.Or(s.findFile(p.File), homes[p.File])
	}
	return s
}

// definitionsOf goes by the file if several functions share a name.
func (s *site) definitionsOf(frame Frame) []codemap.Function {
	if s.code == nil {
		return nil
	}
	all := s.code.Named(frame.Function)
	file := s.findFile(frame.File)
	inFile := slices.DeleteFunc(slices.Clone(all), func(f codemap.Function) bool { return f.File.Path != file })
	if len(inFile) > 0 {
		return inFile
	}
	return all
}

// findFile returns the kernel's name for a file, or "". Each build of a module has a directory of its own.
func (s *site) findFile(name string) string {
	if s.code.File(name) != nil {
		return name
	}
	for _, file := range s.code.Files {
		if isOutOfTree(name) && isOutOfTree(file.Path) && path.Base(file.Path) == path.Base(name) {
			return file.Path
		}
	}
	return ""
}

func isOutOfTree(file string) bool {
	return strings.HasPrefix(file, kernel.ModulePrefix) || path.IsAbs(file)
}

// absent returns a frame of which the kernel has neither the function nor the file, or nil.
func (s *site) absent() *place {
	for i, p := range s.places {
		if s.code != nil && !p.exists && p.File != "" && p.home == "" {
			return &s.places[i]
		}
	}
	return nil
}

// traces reports whether coverage would show that a place was entered.
func (s *site) traces(p place) bool { return len(p.definitions) > 0 || s.code == nil && p.exists }

// callersOf names the functions that call one by its name, and not through a pointer.
func (s *site) callersOf(p place) (names []string) {
	if s.code == nil {
		return nil
	}
	plain := func(symbol codemap.Symbol) string {
		name, _, _ := strings.Cut(symbol.Name, ".")
		return name
	}
	for _, symbol := range s.code.Symbols {
		if plain(symbol) == p.Function {
			for _, call := range symbol.Callers {
				names = append(names, plain(s.code.Symbols[call.Symbol]))
			}
		}
	}
	// An inlined function's blocks are its callers'.
	for _, f := range p.definitions {
		for _, block := range f.Lines[0].Blocks {
			if name := plain(s.code.Symbols[s.code.Blocks[block].Symbol]); name != p.Function {
				names = append(names, name)
			}
		}
	}
	return names
}

// coverage is the code that some calls ran. It is empty if their traces cannot be read.
type coverage struct {
	functions, files, directories map[string]bool
	blocks                        map[int32]bool
}

func (s *site) coverageOf(calls ...CallOutcome) coverage {
	c := coverage{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[int32]bool{}}
	if s.symbols == nil {
		return c
	}
	for _, call := range calls {
		for address := range call.Trace {
			if name := s.symbols.FunctionAt(address); name != "" {
				c.functions[name] = true
			}
			if s.code == nil {
				continue
			}
			index, known := s.code.Find(cover.Key(address))
			if !known {
				continue
			}
			c.blocks[int32(index)] = true
			file := s.code.Symbols[s.code.Blocks[index].Symbol].File.Path
			c.files[file], c.directories[path.Dir(file)] = true, true
		}
	}
	return c
}

func (c coverage) entered(p place) bool {
	for _, f := range p.definitions {
		for _, line := range f.Lines {
			if slices.ContainsFunc(line.Blocks, func(block int32) bool { return c.blocks[block] }) {
				return true
			}
		}
	}
	return c.functions[p.Function]
}

func (c coverage) enteredDirectory(p place) bool {
	return p.home != "" && c.directories[path.Dir(p.home)]
}
