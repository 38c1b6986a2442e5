// Package codemap relates the blocks that KCOV reports to a kernel's files, functions, lines and calls.
package codemap

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"longtail/internal/cover"
	"longtail/internal/kernel"
)

// Map is read-only. It leaves out the code that runs only at boot or at a module's load.
type Map struct {
	kernel.Sources
	// Files is sorted by path, and Blocks by key. Other types refer to blocks and symbols by index.
	Files   []*File
	Blocks  []Block
	Symbols []Symbol
}

// Block is a run of instructions that starts with a call to KCOV.
type Block struct {
	// Key is the cover.Key of the address that KCOV reports.
	Key    uint32
	Symbol int32
	// File and Line are those of the call, which may be in an inlined function.
	File *File
	Line int32
}

// Symbol is a function as it was compiled, with all that was inlined into it.
type Symbol struct {
	Name string
	// Its blocks are those from First to before End.
	First, End int32
	// File is where it is defined. It is nil only for a symbol without blocks.
	File *File
	// Calls and Callers hold the direct calls from it and to it.
	Calls, Callers []Call
}

// Call is a block that calls a symbol.
type Call struct{ Block, Symbol int32 }

// File is a source file or a header from which some code comes. Its lists are in the order of the text.
type File struct {
	Path      string
	Lines     []Line
	Functions []Function
	// Untraced lists the lines whose code gives no coverage.
	Untraced []int
}

// Line is a statement, and the blocks that hold a copy of it.
type Line struct {
	Number int
	Blocks []int32
}

// Function is a function of the source, inlined or not. Several that a macro defines on one line count as one.
type Function struct {
	Name    string
	Aliases []string
	File    *File
	// Start is the line of its name. Lines is never empty.
	Start int
	Lines []Line
}

// End returns the last line that has code.
func (f Function) End() int { return f.Lines[len(f.Lines)-1].Number }

// File returns nil if no code comes from a path.
func (m *Map) File(path string) *File {
	if i, ok := slices.BinarySearchFunc(m.Files, path, byPath); ok {
		return m.Files[i]
	}
	return nil
}

func byPath(f *File, path string) int { return cmp.Compare(f.Path, path) }

// Under returns the files of a directory and of those in it. The top is "".
func (m *Map) Under(dir string) []*File {
	if dir == "" {
		return m.Files
	}
	// '0' is the character after the slash.
	from, _ := slices.BinarySearchFunc(m.Files, dir+"/", byPath)
	to, _ := slices.BinarySearchFunc(m.Files, dir+"0", byPath)
	return m.Files[from:to]
}

// Named returns the functions that have a name.
func (m *Map) Named(name string) (found []Function) {
	for _, file := range m.Files {
		for _, f := range file.Functions {
			if slices.Contains(f.Aliases, name) {
				found = append(found, f)
			}
		}
	}
	return found
}

// Line returns a line that has no blocks if it has no code.
func (f *File) Line(number int) Line {
	if i, ok := f.search(number); ok {
		return f.Lines[i]
	}
	return Line{Number: number}
}

func (f *File) search(number int) (int, bool) {
	return slices.BinarySearchFunc(f.Lines, number, func(l Line, number int) int { return l.Number - number })
}

// FunctionAt returns the function whose code spans a line, or nil.
func (f *File) FunctionAt(line int) *Function {
	i, _ := slices.BinarySearchFunc(f.Functions, line+1, func(f Function, line int) int { return f.Start - line })
	if i == 0 || line > f.Functions[i-1].End() {
		return nil
	}
	return &f.Functions[i-1]
}

// Find returns the index of the block with a key.
func (m *Map) Find(key uint32) (int, bool) {
	return slices.BinarySearchFunc(m.Blocks, key, func(b Block, key uint32) int { return cmp.Compare(b.Key, key) })
}

// Places returns the distinct places of KCOV's addresses, sorted. Unknown ones are left out.
func (m *Map) Places(addresses []uint64) []kernel.Place {
	places := map[kernel.Place]bool{}
	for _, address := range addresses {
		if i, ok := m.Find(cover.Key(address)); ok && m.Blocks[i].File != nil {
			b := m.Blocks[i]
			places[kernel.Place{File: b.File.Path, Function: m.Symbols[b.Symbol].Name, Line: int(b.Line)}] = true
		}
	}
	return slices.SortedFunc(maps.Keys(places), func(a, b kernel.Place) int {
		return cmp.Or(strings.Compare(a.File, b.File), strings.Compare(a.Function, b.Function), a.Line-b.Line)
	})
}
