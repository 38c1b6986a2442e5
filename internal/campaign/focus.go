package campaign

import (
	"slices"

	"longtail/internal/cover/report"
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
