package stats

import (
	"cmp"
	"maps"
)

// Plus returns the counts of two machines. They share their programs, so those are not added.
func (c Call) Plus(other Call) Call {
	c.Execs += other.Execs
	c.Succeeded += other.Succeeded
	c.Covered = c.Covered || other.Covered
	c.Inputs = max(c.Inputs, other.Inputs)
	c.Coverage = max(c.Coverage, other.Coverage)
	c.Programs = max(c.Programs, other.Programs)
	c.Missing = cmp.Or(c.Missing, other.Missing)
	c.Stuck = cmp.Or(c.Stuck, other.Stuck)
	c.Unlocks = max(c.Unlocks, other.Unlocks)
	c.Planned += other.Planned
	c.PlannedBlocks += other.PlannedBlocks
	c.PlanWorked = c.PlanWorked || other.PlanWorked
	errnos := maps.Clone(other.Errnos)
	for name, count := range c.Errnos {
		if errnos == nil {
			errnos = map[string]int64{}
		}
		errnos[name] += count
	}
	c.Errnos = errnos
	return c
}

// Plus returns the work of two machines.
func (s Strategy) Plus(other Strategy) Strategy {
	return Strategy{s.Execs + other.Execs, s.Blocks + other.Blocks, s.Edges + other.Edges, s.Seconds + other.Seconds}
}

// Plus returns the work of two machines, which share their programs.
func (a Area) Plus(other Area) Area {
	a.Execs += other.Execs
	a.Seconds += other.Seconds
	a.TriageSeconds += other.TriageSeconds
	a.Blocks += other.Blocks
	a.Programs = max(a.Programs, other.Programs)
	return a
}
