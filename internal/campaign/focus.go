package campaign

import (
	"slices"

	"longtail/internal/cover/report"
	"longtail/internal/crash"
	"longtail/internal/fuzz"
)

// Goal is how far a run has got with a part of the code that it is aimed at.
type Goal struct {
	fuzz.GoalStats
	Lines report.Count `json:"lines"`
}

func (c Config) fuzzAim() *fuzz.Aim {
	if c.Aim == nil {
		return nil
	}
	aim := &fuzz.Aim{Nearness: c.Aim.Nearness, Likely: c.Likely}
	for _, goal := range c.Aim.Goals {
		aim.Goals = append(aim.Goals, goal.Name)
	}
	return aim
}

// noteFrames counts the functions of a crash's stack as entered. KCOV has not seen those that ran in an
// interrupt or a kernel thread. Only an aimed run has the kernel's code at hand.
func (c *Campaign) noteFrames(fuzzer *fuzz.Fuzzer, report *crash.Report) {
	if c.cfg.Aim == nil {
		return
	}
	code, entries := c.cfg.Aim.Code, map[string][]uint64{}
	for _, symbol := range code.Symbols {
		if symbol.First < symbol.End && slices.Contains(report.Frames, symbol.Name) {
			entries[symbol.Name] = append(entries[symbol.Name], uint64(code.Blocks[symbol.First].Key))
		}
	}
	for _, blocks := range entries {
		// Static functions can share a name.
		if len(blocks) == 1 {
			fuzzer.NoteBlocks(blocks)
		}
	}
}

func (c *Campaign) goals(fuzzer *fuzz.Fuzzer) (goals []Goal) {
	isReached := func(block int32) bool { return fuzzer.Blocks().Has(c.cfg.Aim.Code.Blocks[block].Key) }
	for i, stats := range fuzzer.Goals() {
		goal := Goal{GoalStats: stats}
		for _, line := range c.cfg.Aim.Goals[i].Lines() {
			if goal.Lines.Total++; slices.ContainsFunc(line.Blocks, isReached) {
				goal.Lines.Reached++
			}
		}
		goals = append(goals, goal)
	}
	return goals
}
