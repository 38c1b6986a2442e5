package patch

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/aim"
	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/kernel"
	"longtail/internal/version"
)

// The states of a Line.
const (
	Reached   = report.Hit
	Unreached = report.Missed
	// NoCode is for a comment, a declaration or the rest of a statement.
	NoCode = "no_code"
	// Untraced code is built, but runs only at boot or gives no coverage.
	Untraced = "untraced"
	NotBuilt = "not_built"
)

// Line is a changed line of code.
type Line struct {
	Path     string `json:"path"`
	Number   int    `json:"line"`
	Function string `json:"function,omitempty"`
	State    string `json:"state"`
	// Reason says why it is not built or not reached.
	Reason string `json:"reason,omitempty"`
	// AfterRemoval is set if the line itself is as it was.
	AfterRemoval bool   `json:"after_removal,omitempty"`
	Text         string `json:"text"`
}

// Report says how a run has tested a patch.
type Report struct {
	Patch string `json:"patch"`
	// Version is longtail's.
	Version string `json:"version"`
	// Counts has the number of lines in each state.
	Counts  map[string]int `json:"counts"`
	Lines   []Line         `json:"lines"`
	Crashes []Crash        `json:"crashes"`
	// Tested is set if a program has run some of the changed code.
	Tested bool `json:"tested"`

	// inert is set if no changed file goes into a kernel.
	inert bool
	// aimed lists the statements that the changed lines are, belong to or can act on.
	aimed []aim.Target
}

// NewReport lists a patch's lines of code, with those marked that the gates keep out.
func NewReport(p *Patch, gates kernel.Gates) *Report {
	r := &Report{Patch: p.Name, Version: version.String(), Lines: []Line{}, Crashes: []Crash{}, inert: !p.changesBuild}
	for _, file := range p.Files {
		if !file.IsCode() {
			continue
		}
		closed := gates.OfLine(file.Path, file.Text)
		for _, number := range slices.Sorted(slices.Values(slices.Concat(file.Added, file.Gaps))) {
			line := Line{
				Path: file.Path, Number: number, State: NoCode, Reason: closed(number),
				AfterRemoval: slices.Contains(file.Gaps, number),
			}
			line.Text = file.Text[min(number, len(file.Text))-1]
			if line.Reason != "" {
				line.State = NotBuilt
			}
			r.Lines = append(r.Lines, line)
		}
	}
	r.count()
	return r
}

func (r *Report) count() {
	r.Counts = map[string]int{Reached: 0, Unreached: 0, NoCode: 0, Untraced: 0, NotBuilt: 0}
	for _, line := range r.Lines {
		r.Counts[line.State]++
	}
}

// Locate settles each line's state from the compiled kernel, and returns the functions to aim at.
func (r *Report) Locate(p *Patch, code *codemap.Map) (targets []aim.Target) {
	defer r.count()
	var wholeFiles []aim.Target
	for i := range r.Lines {
		line := &r.Lines[i]
		file := code.File(line.Path)
		if file == nil {
			if path.Ext(line.Path) == ".c" && line.State != NotBuilt {
				line.State = NotBuilt
				line.Reason = "the kernel has no code from this file"
			}
			continue
		}
		f, wanted := file.FunctionAt(line.Number), file.Line(line.Number)
		if f != nil && line.State != NotBuilt && len(wanted.Blocks) == 0 {
			// A removal acts on the next statement. Any other line without code belongs to the one before.
			next := slices.IndexFunc(f.Lines, func(l codemap.Line) bool { return l.Number > line.Number })
			wanted = f.Lines[max(next-1, 0)]
			if line.AfterRemoval {
				wanted = f.Lines[next]
				line.Number, line.Text = wanted.Number, p.text(line.Path, wanted.Number)
			}
		}
		if len(file.Line(line.Number).Blocks) > 0 {
			line.State = Unreached
			line.Reason = ""
		} else if _, untraced := slices.BinarySearch(file.Untraced, line.Number); untraced {
			line.State = Untraced
			line.Reason = "it runs only at boot, or is built without KCOV"
		}
		if f != nil && line.State != NotBuilt {
			line.Function, targets = f.Name, want(targets, *f, wanted)
		} else if line.State == NoCode && (len(wholeFiles) == 0 || wholeFiles[len(wholeFiles)-1].File != file) {
			for _, f := range file.Functions {
				wholeFiles = append(wholeFiles, aim.Target{Function: f, Wanted: f.Lines})
			}
		}
	}
	// A change to a type, a macro or a table can act anywhere in its file.
	if len(targets) == 0 {
		targets = wholeFiles
	}
	r.aimed = slices.Clone(targets)
	return targets
}

func (p *Patch) text(path string, line int) string {
	text := p.Files[slices.IndexFunc(p.Files, func(f File) bool { return f.Path == path })].Text
	return text[min(line, len(text))-1]
}

func want(targets []aim.Target, f codemap.Function, line codemap.Line) []aim.Target {
	if last := len(targets) - 1; last < 0 || targets[last].File != f.File || targets[last].Start != f.Start {
		targets = append(targets, aim.Target{Function: f})
	}
	if t := &targets[len(targets)-1]; len(t.Wanted) == 0 || t.Wanted[len(t.Wanted)-1].Number != line.Number {
		t.Wanted = append(t.Wanted, line)
	}
	return targets
}

var frame = regexp.MustCompile(`([\w./-]+\.[chS]):(\d+)`)

// Judge marks the lines that a run has reached. A program that crashes leaves no coverage, so the lines
// in the crashes' reports count too.
func (r *Report) Judge(coverage *report.Coverage, crashReports []string) {
	inStack := map[string]bool{}
	for _, match := range frame.FindAllString(strings.Join(crashReports, "\n"), -1) {
		inStack[match] = true
	}
	for i := range r.Lines {
		line := &r.Lines[i]
		if line.State != Unreached {
			continue
		}
		file := coverage.File(line.Path)
		if coverage.Covers(file.Line(line.Number)) || inStack[line.Path+":"+strconv.Itoa(line.Number)] {
			line.State = Reached
		} else if f := file.FunctionAt(line.Number); f != nil {
			line.Reason = "no program entered " + f.Name
			for _, earlier := range f.Lines {
				if earlier.Number < line.Number && coverage.Covers(earlier) {
					line.Reason = fmt.Sprintf("programs came as far as line %d", earlier.Number)
				}
			}
		}
	}
	r.count()
	r.Tested = r.Counts[Reached] > 0
	// A comment must not stand in for code that was missed, so lines without code count only if all are such.
	if r.Counts[NoCode] == len(r.Lines) {
		r.Tested = slices.ContainsFunc(r.aimed, func(t aim.Target) bool {
			return slices.ContainsFunc(t.Wanted, coverage.Covers)
		})
	}
}

// Untested reports whether the patch can change what a kernel does, and no program has run any of that.
func (r *Report) Untested() bool { return !r.Tested && !r.inert }

// Run is adjacent lines that share a state and a reason.
type Run struct {
	Lines []Line
}

// Runs groups the lines that are in any of some states.
func (r *Report) Runs(states ...string) (runs []Run) {
	for i, line := range r.Lines {
		if !slices.Contains(states, line.State) {
			continue
		}
		if before := r.Lines[max(i-1, 0)]; i == 0 || before.Path != line.Path || before.State != line.State ||
			before.Reason != line.Reason {
			runs = append(runs, Run{})
		}
		runs[len(runs)-1].Lines = append(runs[len(runs)-1].Lines, line)
	}
	return runs
}

// Place words where the lines are, as file:first-last.
func (r Run) Place() string {
	first, last := r.Lines[0], r.Lines[len(r.Lines)-1]
	if first.Number == last.Number {
		return fmt.Sprintf("%s:%d", first.Path, first.Number)
	}
	return fmt.Sprintf("%s:%d-%d", first.Path, first.Number, last.Number)
}
