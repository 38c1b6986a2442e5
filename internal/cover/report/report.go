// Package report says what a run has reached, by directory, file, function and line.
package report

import (
	"path"
	"slices"
	"strings"

	"longtail/internal/cover/codemap"
)

// Coverage is a kernel's code, and the part of it that has been reached.
type Coverage struct {
	*codemap.Map
	// Reached has an entry for each of the map's blocks.
	Reached []bool
}

// New marks the blocks that have these keys.
func New(code *codemap.Map, keys []uint32) *Coverage {
	c := &Coverage{code, make([]bool, len(code.Blocks))}
	for _, key := range keys {
		if i, ok := code.Find(key); ok {
			c.Reached[i] = true
		}
	}
	return c
}

// Covers reports whether any copy of a line has been reached.
func (c *Coverage) Covers(line codemap.Line) bool {
	return slices.ContainsFunc(line.Blocks, func(block int32) bool { return c.Reached[block] })
}

// Count is how many of some things have been reached.
type Count struct {
	Reached int `json:"reached"`
	Total   int `json:"total"`
}

func (c *Count) add(other Count) {
	c.Reached += other.Reached
	c.Total += other.Total
}

// Missed counts the rest.
func (c Count) Missed() int { return c.Total - c.Reached }

// Percent rounds down, so that 100 means all.
func (c Count) Percent() int { return 100 * c.Reached / max(c.Total, 1) }

// Lines counts the lines that have been reached.
func (c *Coverage) Lines(lines []codemap.Line) Count {
	count := Count{Total: len(lines)}
	for _, line := range lines {
		if c.Covers(line) {
			count.Reached++
		}
	}
	return count
}

// The kinds of an Entry.
const (
	Directory = "directory"
	File      = "file"
	Function  = "function"
)

// Entry is the coverage of a directory, a file or a function. A function's Path is its file's.
type Entry struct {
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	Path      string `json:"path"`
	Line      int    `json:"line,omitempty"`
	Lines     Count  `json:"lines"`
	Functions Count  `json:"functions"`
}

// Listing is an entry with those that it holds.
type Listing struct {
	Entry
	Entries []Entry `json:"entries"`
}

func (e *Entry) add(other Entry) {
	e.Lines.add(other.Lines)
	e.Functions.add(other.Functions)
}

// ListFunctions lists some functions under a name.
func (c *Coverage) ListFunctions(whole Entry, functions []codemap.Function) Listing {
	l := Listing{whole, []Entry{}}
	for _, f := range functions {
		lines := c.Lines(f.Lines)
		entry := Entry{Function, f.Name, f.File.Path, f.Start, lines, Count{min(lines.Reached, 1), 1}}
		l.add(entry)
		l.Entries = append(l.Entries, entry)
	}
	return l
}

// ListFile lists a file's functions.
func (c *Coverage) ListFile(file *codemap.File) Listing {
	l := c.ListFunctions(Entry{Kind: File, Name: path.Base(file.Path), Path: file.Path}, file.Functions)
	// Some lines come from a table or a macro before the first function.
	l.Lines = c.Lines(file.Lines)
	return l
}

// ListDirectory lists the directories, and then the files, that are directly in one. The top is "".
func (c *Coverage) ListDirectory(dir string) Listing {
	l, files := Listing{Entry{Kind: Directory, Name: path.Base(dir), Path: dir}, []Entry{}}, []Entry{}
	for _, file := range c.Under(dir) {
		if len(file.Lines) == 0 || path.IsAbs(file.Path) {
			continue
		}
		entry := c.ListFile(file).Entry
		l.add(entry)
		name, _, isBelow := strings.Cut(strings.TrimPrefix(file.Path, dir+"/"), "/")
		if !isBelow {
			files = append(files, entry)
			continue
		}
		if len(l.Entries) == 0 || l.Entries[len(l.Entries)-1].Name != name {
			l.Entries = append(l.Entries, Entry{Kind: Directory, Name: name, Path: path.Join(dir, name)})
		}
		l.Entries[len(l.Entries)-1].add(entry)
	}
	l.Entries = append(l.Entries, files...)
	return l
}

// List lists what a user has selected by a name.
func (c *Coverage) List(name string, s codemap.Selection) Listing {
	switch {
	case s.File != nil:
		return c.ListFile(s.File)
	case !s.ByName:
		return c.ListDirectory(s.Path)
	}
	return c.ListFunctions(Entry{Kind: Function, Name: name, Path: s.Functions[0].File.Path}, s.Functions)
}

// The states of a SourceLine. One without code has none.
const (
	Hit    = "reached"
	Missed = "unreached"
)

// SourceLine is a line of text, and whether it has run.
type SourceLine struct {
	Number int    `json:"line"`
	State  string `json:"state,omitempty"`
	Text   string `json:"text"`
}

// Unmarked numbers the lines of a text.
func Unmarked(text string) []SourceLine {
	lines := []SourceLine{}
	for line := range strings.Lines(text) {
		lines = append(lines, SourceLine{Number: len(lines) + 1, Text: strings.TrimRight(line, "\r\n")})
	}
	return lines
}

// Annotate returns every line of a file. Without its source, the error comes with the lines that have code.
func (c *Coverage) Annotate(file *codemap.File) ([]SourceLine, error) {
	text, err := c.Read(file.Path)
	lines := Unmarked(text)
	written := len(lines)
	for _, line := range file.Lines {
		state := Missed
		if c.Covers(line) {
			state = Hit
		}
		if line.Number <= written {
			lines[line.Number-1].State = state
		} else {
			lines = append(lines, SourceLine{Number: line.Number, State: state})
		}
	}
	return lines, err
}
