package fuzz

import (
	"cmp"
	"math"
	"slices"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Aim is the code that a run spends its time on.
type Aim struct {
	// Goals names each goal of Nearness by its path and function, whose words hint at the calls to try.
	Goals    []string
	Nearness *cover.Nearness
	// Likely lists calls that are known to lead to the goals.
	Likely []*prog.Syscall
}

// focus is the fuzzer's state for an Aim. Its sets hold only what is near a goal, and start empty,
// so that what earlier runs have reached is found again.
type focus struct {
	*Aim
	goals         []*goal
	edges, blocks *cover.Set
	// way is what onTheWay has last returned, or nil if that is out of date.
	way []bool
	survey
}

// goal keeps the programs that get inside some code apart from those that only come near.
type goal struct {
	inside, near, surveyed *area
	// best is the highest level that any call has reached, and kept that of any program of the areas.
	best, kept cover.Level
	// entered is set if it was reached outside any call's trace, as at a crash.
	entered bool
	// byCall and byFile hold the best levels by call ID and by description file.
	byCall []cover.Level
	byFile map[string]cover.Level
	// steps marks, by ID, the calls of the programs that are kept. Minimising has shown that they matter.
	steps []bool
	// guess is, by call ID, how many levels a call's name is worth.
	guess []uint8
}

func (f *Fuzzer) newFocus() *focus {
	aim := f.cfg.Aim
	focus := &focus{Aim: aim, edges: cover.NewSet(), blocks: cover.NewSet(), survey: newSurvey(len(f.calls))}
	shares := &sharing{newBandit(len(aim.Goals), areaFloor), newBandit(int(planned), strategyFloor)}
	for i, name := range aim.Goals {
		g := &goal{byCall: make([]cover.Level, len(f.calls)), byFile: map[string]cover.Level{}, steps: make([]bool, len(f.calls)), guess: f.guessCalls(name)}
		for _, a := range []**area{&g.inside, &g.near, &g.surveyed} {
			*a = &area{sharing: shares, index: i, name: name, goal: g}
		}
		focus.goals = append(focus.goals, g)
	}
	return focus
}

// bar is the least level at which new edges count. Even once a goal is reached, the rest of its file
// holds the code that sets up its states.
func (g *goal) bar() cover.Level { return max(min(g.best, cover.SameFile), cover.SameDirectory) }

// nearFindings is findings for the edges that are near a goal.
func (f *Fuzzer) nearFindings(p *prog.Prog, result *exec.Result) (found []finding) {
	var bars, fronts cover.Levels
	f.mu.Lock()
	for i, g := range f.focus.goals {
		bars[i], fronts[i] = g.bar(), min(g.best, cover.Inside)
	}
	f.mu.Unlock()
	for call := range result.Calls {
		each, reached := finding{call: call, aimed: true}, cover.Levels{}
		f.focus.Nearness.EachNear(result.Calls[call].Trace, func(block uint64, edge uint32, levels *cover.Levels) {
			if reached.Raise(levels); levels.AnyReaches(&bars) && f.focus.edges.Add(edge) {
				if each.edges = append(each.edges, edge); f.focus.blocks.Add(uint32(block)) && levels.AnyReaches(&fronts) {
					each.blocks++
				}
			}
		})
		if each.vital = f.noteLevels(p.Calls[call].Meta, reached); len(each.edges) > 0 {
			slices.Sort(each.edges)
			found = append(found, each)
		}
	}
	return found
}

// noteLevels reports whether a call has come nearer to a goal than any program that is kept.
func (f *Fuzzer) noteLevels(call *prog.Syscall, reached cover.Levels) (nearer bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i, g := range f.focus.goals {
		if level := reached[i]; level > g.byCall[call.ID] {
			g.best, g.byCall[call.ID], g.byFile[call.File] = max(g.best, level), level, max(g.byFile[call.File], level)
			f.focus.way = nil
		}
		nearer = nearer || reached[i] > max(g.kept, cover.SameDirectory)
	}
	return nearer
}

// admitNear puts a program among those of each goal that it comes near. The caller holds the lock.
func (f *Fuzzer) admitNear(p *prog.Prog, signal corpus.Signal, reached cover.Levels) {
	for i, g := range f.focus.goals {
		a, level := g.near, reached[i]
		if level < g.bar() {
			continue
		} else if level >= cover.Inside {
			a = g.inside
		}
		for _, c := range p.Calls {
			g.steps[c.Meta.ID] = true
		}
		// Each level counts for as much as four times the speed.
		f.enter(a, &entry{prog: func() *prog.Prog { return p }, call: signal.Call}, worth(signal, len(p.Calls))*float32(math.Pow(4, float64(level))))
		if g.kept = max(g.kept, level); !slices.Contains(a.calls, p.Calls[signal.Call].Meta) && f.generator.Weight(p.Calls[signal.Call].Meta) > 0 {
			a.calls = append(a.calls, p.Calls[signal.Call].Meta)
		}
	}
}

// due returns the area that is furthest behind its share of the goal's time.
func (g *goal) due() *area {
	shares := map[*area]float64{g.surveyed: 0.5, g.near: 0.5}
	if g.kept >= cover.Inside {
		shares = map[*area]float64{g.surveyed: 0.1, g.near: 0.15, g.inside: 0.75}
	} else if g.kept < cover.SameFile {
		shares[g.near] = 0.1
	}
	due := g.surveyed
	for _, a := range []*area{g.near, g.inside} {
		if len(a.entries) > 0 && a.explored.Seconds()/shares[a] < due.explored.Seconds()/shares[due] {
			due = a
		}
	}
	return due
}

// The way to a goal may lead through code that looks no nearer, so after this much guest time a part
// goes to ordinary fuzzing: a small one, unless a goal has yet to be reached.
const (
	undividedTime         = 90 * time.Second
	wanderShare, lostLift = 0.1, 4
)

// mayWander reports whether ordinary fuzzing has its turn. The caller holds the lock.
func (f *Fuzzer) mayWander() bool {
	share := wanderShare
	if slices.ContainsFunc(f.focus.goals, func(g *goal) bool { return g.best < cover.Inside }) {
		share *= lostLift
	}
	return float64(f.totals.wandered) < share*float64(f.totals.explored-undividedTime)
}

// onTheWay marks, by ID, the calls whose description file holds one that has come near a goal. The caller holds the lock.
func (f *Fuzzer) onTheWay() []bool {
	if f.focus.way == nil {
		f.focus.way = make([]bool, len(f.calls))
		for _, call := range f.cfg.Enabled {
			f.focus.way[call.ID] = slices.ContainsFunc(f.focus.goals, func(g *goal) bool {
				return g.guess[call.ID] >= maxGuess || g.byFile[call.File] >= max(min(g.best, cover.InCaller), cover.SameFile)
			})
		}
	}
	return f.focus.way
}

// GoalStats says how near a run has come to one goal.
type GoalStats struct {
	Name string `json:"name"`
	// Nearest words the best level, and Calls names the first few calls that have reached it.
	Nearest string   `json:"nearest"`
	Entered bool     `json:"entered"`
	Calls   []string `json:"calls"`
	// Programs counts those that are mutated for the goal.
	Programs int   `json:"programs"`
	Execs    int64 `json:"execs"`
}

// Goals returns the state of each goal of the Aim, in its order.
func (f *Fuzzer) Goals() (stats []GoalStats) {
	const callsShown = 8
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; f.focus != nil && i < len(f.focus.goals); i++ {
		g, calls, names := f.focus.goals[i], []*prog.Syscall(nil), []string{}
		best := g.best
		if g.entered {
			best = max(best, cover.Inside)
		}
		for _, call := range f.cfg.Enabled {
			if best > cover.SameDirectory && g.byCall[call.ID] >= min(best, cover.Inside) {
				calls = append(calls, call)
			}
		}
		slices.SortStableFunc(calls, func(a, b *prog.Syscall) int {
			return cmp.Or(cmp.Compare(g.byCall[b.ID], g.byCall[a.ID]), cmp.Compare(f.calls[b.ID].Execs, f.calls[a.ID].Execs))
		})
		for _, call := range calls[:min(len(calls), callsShown)] {
			names = append(names, call.Name)
		}
		stats = append(stats, GoalStats{
			Name: f.focus.Goals[i], Nearest: best.String(), Entered: best >= cover.Inside, Calls: names,
			Programs: len(g.inside.entries) + len(g.near.entries), Execs: g.inside.execs + g.near.execs + g.surveyed.execs,
		})
	}
	return stats
}
