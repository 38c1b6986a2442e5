package aim

import (
	"cmp"
	"slices"

	"longtail/internal/cover"
	"longtail/internal/cover/report"
	"longtail/internal/prog"
)

// Status says how near a run has come to one goal.
type Status struct {
	Name string `json:"name"`
	// Nearest words the best level, and Calls names the first few calls that have reached it.
	Nearest string   `json:"nearest"`
	Entered bool     `json:"entered"`
	Calls   []string `json:"calls"`
	// Programs counts those that are mutated for the goal.
	Programs int          `json:"programs"`
	Execs    int64        `json:"execs"`
	Lines    report.Count `json:"lines"`
}

// Status returns that of each goal, in the aim's order.
func (s *Stage) Status() (all []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, g := range s.goals {
		best := g.best
		if g.entered {
			best = max(best, cover.Inside)
		}
		all = append(all, Status{
			Name: s.aim.Goals[i].Name, Nearest: best.String(), Entered: best >= cover.Inside,
			Calls:    s.nearestCalls(g, best),
			Programs: g.inside.Len() + g.near.Len(),
			Execs:    g.inside.Execs.Load() + g.near.Execs.Load() + g.surveyed.Execs.Load(),
			Lines:    s.linesOf(s.aim.Goals[i]),
		})
	}
	return all
}

// This many fit a line of the summary.
const callsShown = 8

func (s *Stage) nearestCalls(g *progress, best cover.Level) []string {
	calls := slices.DeleteFunc(slices.Clone(s.env.Enabled), func(call *prog.Syscall) bool {
		return best <= cover.SameDirectory || g.byCall[call.ID] < min(best, cover.Inside)
	})
	slices.SortStableFunc(calls, func(a, b *prog.Syscall) int {
		return cmp.Or(cmp.Compare(g.byCall[b.ID], g.byCall[a.ID]), cmp.Compare(s.runs[b.ID], s.runs[a.ID]))
	})
	names := []string{}
	for _, call := range calls[:min(len(calls), callsShown)] {
		names = append(names, call.Name)
	}
	return names
}

func (s *Stage) linesOf(goal Goal) (count report.Count) {
	isReached := func(block int32) bool { return s.env.Signal.Blocks.Has(s.aim.Code.Blocks[block].Key) }
	for _, line := range goal.Lines() {
		count.Total++
		if slices.ContainsFunc(line.Blocks, isReached) {
			count.Reached++
		}
	}
	return count
}

// Progress says in a few words how far programs have come.
func (s Status) Progress() string {
	switch s.Nearest {
	case cover.Inside.String():
		return "entered"
	case cover.Far.String():
		return "not entered, and no code around it has run"
	case cover.SameDirectory.String(), cover.SameFile.String():
		return "not entered, but other code in " + s.Nearest + " has run"
	case cover.AtCall.String():
		return "not entered, but a line that calls it has run"
	}
	return "not entered, but " + s.Nearest + " has run"
}
