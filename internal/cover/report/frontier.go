package report

import (
	"cmp"
	"slices"
	"strings"

	"longtail/internal/cover/codemap"
)

// Gap is a run of unreached lines in a function that has been reached.
type Gap struct {
	Path     string `json:"path"`
	Function string `json:"function"`
	// After is the reached line before it.
	After int `json:"after_line"`
	From  int `json:"from_line"`
	To    int `json:"to_line"`
	// Blocks counts its own, and those of the unreached functions that it leads to.
	Blocks int `json:"blocks"`
	// LeadsTo names the first few of those functions.
	LeadsTo []string `json:"leads_to"`
}

const (
	// A function with more callers is a helper, and is no more behind this gap than behind others.
	maxCallers = 3
	namesShown = 3
)

// Frontier returns the largest gaps among some functions.
func (c *Coverage) Frontier(functions []codemap.Function, limit int) []Gap {
	gaps := []Gap{}
	for _, f := range functions {
		// A header's lines are copied all over the kernel, so their size says nothing.
		for i := 1; i < len(f.Lines) && !strings.HasSuffix(f.File.Path, ".h"); i++ {
			if !c.Covers(f.Lines[i-1]) || c.Covers(f.Lines[i]) {
				continue
			}
			run := f.Lines[i:]
			if end := slices.IndexFunc(run, c.Covers); end >= 0 {
				run = run[:end]
			}
			gap := Gap{f.File.Path, f.Name, f.Lines[i-1].Number, run[0].Number, run[len(run)-1].Number, 0, []string{}}
			c.measure(&gap, run)
			gaps = append(gaps, gap)
		}
	}
	slices.SortStableFunc(gaps, func(a, b Gap) int { return cmp.Compare(b.Blocks, a.Blocks) })
	return gaps[:min(len(gaps), limit)]
}

func (c *Coverage) measure(gap *Gap, run []codemap.Line) {
	own, behind := map[int32]bool{}, []int32{}
	follow := func(call codemap.Call) {
		callee := &c.Symbols[call.Symbol]
		if len(callee.Callers) <= maxCallers && !slices.Contains(c.Reached[callee.First:callee.End], true) &&
			!slices.Contains(behind, call.Symbol) {
			behind = append(behind, call.Symbol)
		}
	}
	for _, line := range run {
		for _, block := range line.Blocks {
			for _, call := range c.Symbols[c.Blocks[block].Symbol].Calls {
				if call.Block == block {
					follow(call)
				}
			}
			own[block] = true
		}
	}
	gap.Blocks = len(own)
	for i := 0; i < len(behind); i++ {
		symbol := &c.Symbols[behind[i]]
		gap.Blocks += int(symbol.End - symbol.First)
		if i < namesShown {
			gap.LeadsTo = append(gap.LeadsTo, symbol.Name)
		}
		for _, call := range symbol.Calls {
			follow(call)
		}
	}
}
