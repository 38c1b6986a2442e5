package report

import (
	"cmp"
	"slices"

	"longtail/internal/cover/codemap"
)

// Comparison says which lines only one of two runs has reached.
type Comparison struct {
	Both      int `json:"both"`
	OnlyHere  int `json:"only_here"`
	OnlyThere int `json:"only_there"`
	// Functions lists those that differ, the most different first.
	Functions []Difference `json:"functions"`
}

// Difference holds the lines of a function that only one run has reached, each by its own kernel's numbers.
type Difference struct {
	Path      string `json:"path"`
	Function  string `json:"function"`
	OnlyHere  []int  `json:"only_here"`
	OnlyThere []int  `json:"only_there"`
}

// Compare matches lines by their function and their place in it, so the kernels need not be the same.
func Compare(here *Coverage, ours []codemap.Function, there *Coverage, theirs []codemap.Function) Comparison {
	reached := map[[2]string]*[2]map[int]int{}
	for side, c := range []*Coverage{here, there} {
		for _, f := range [][]codemap.Function{ours, theirs}[side] {
			key := [2]string{f.File.Path, f.Name}
			if reached[key] == nil {
				reached[key] = &[2]map[int]int{{}, {}}
			}
			for _, line := range f.Lines {
				if c.Covers(line) {
					reached[key][side][line.Number-f.Start] = line.Number
				}
			}
		}
	}
	result := Comparison{Functions: []Difference{}}
	for key, sides := range reached {
		d := Difference{key[0], key[1], onlyIn(sides[0], sides[1]), onlyIn(sides[1], sides[0])}
		result.Both += len(sides[0]) - len(d.OnlyHere)
		result.OnlyHere += len(d.OnlyHere)
		result.OnlyThere += len(d.OnlyThere)
		if d.size() > 0 {
			result.Functions = append(result.Functions, d)
		}
	}
	slices.SortFunc(result.Functions, func(a, b Difference) int {
		return cmp.Or(b.size()-a.size(), cmp.Compare(a.Path, b.Path), cmp.Compare(a.Function, b.Function))
	})
	return result
}

func (d Difference) size() int { return len(d.OnlyHere) + len(d.OnlyThere) }

func onlyIn(these, others map[int]int) []int {
	lines := []int{}
	for offset, number := range these {
		if others[offset] == 0 {
			lines = append(lines, number)
		}
	}
	slices.Sort(lines)
	return lines
}
