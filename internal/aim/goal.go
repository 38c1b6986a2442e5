package aim

import (
	"math"

	"longtail/internal/cover"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// progress is how far a run has got with one goal. It is guarded by Stage.mu.
type progress struct {
	// The programs that get inside the goal are kept apart from those that only come near.
	inside, near, surveyed *schedule.Area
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

func newProgress(name string, arm *schedule.Arm, guess []uint8) *progress {
	area := func() *schedule.Area { return &schedule.Area{Name: name, Arm: arm, Narrow: true} }
	return &progress{
		inside: area(), near: area(), surveyed: area(), guess: guess,
		byCall: make([]cover.Level, len(guess)), byFile: map[string]cover.Level{}, steps: make([]bool, len(guess)),
	}
}

// bar is the least level at which new edges count. Even once a goal is reached, the rest of its file
// holds the code that sets up its states.
func (g *progress) bar() cover.Level { return max(min(g.best, cover.SameFile), cover.SameDirectory) }

// note reports whether a call has come nearer than it had before.
func (g *progress) note(call *prog.Syscall, level cover.Level) bool {
	if level <= g.byCall[call.ID] {
		return false
	}
	g.best = max(g.best, level)
	g.byCall[call.ID] = level
	g.byFile[call.File] = max(g.byFile[call.File], level)
	return true
}

// Each level counts for as much as this many times the speed.
const levelWorth = 4

// admit takes an entry that has reached a level, and returns its area, or nil if that is too far.
func (g *progress) admit(e *pool.Entry, level cover.Level) *schedule.Area {
	if level < g.bar() {
		return nil
	}
	area := g.near
	if level >= cover.Inside {
		area = g.inside
	}
	for _, call := range e.Calls {
		g.steps[call.ID] = true
	}
	g.kept = max(g.kept, level)
	area.Add(e, math.Pow(levelWorth, float64(level)))
	return area
}

// shares returns the parts of the goal's time. They move from the survey to whatever has got nearest.
func (g *progress) shares() (surveyed, near, inside float64) {
	switch {
	case g.kept >= cover.Inside:
		return 0.1, 0.15, 0.75
	case g.kept >= cover.SameFile:
		return 0.5, 0.5, 0
	}
	return 0.5, 0.1, 0
}

// due returns the area that is furthest behind its share.
func (g *progress) due() *schedule.Area {
	surveyed, near, inside := g.shares()
	due, least := g.surveyed, g.surveyed.Explored.Seconds()/surveyed
	if used := g.near.Explored.Seconds() / near; g.near.Len() > 0 && used < least {
		due = g.near
		least = used
	}
	if g.inside.Len() > 0 && g.inside.Explored.Seconds()/inside < least {
		due = g.inside
	}
	return due
}

// isRelated reports whether a call has come near, or has been needed by a program that has.
func (g *progress) isRelated(call *prog.Syscall) bool {
	return g.steps[call.ID] || g.byCall[call.ID] >= g.bar()
}

// isOnTheWay reports whether a call's name, or another call of its description file, points to the goal.
func (g *progress) isOnTheWay(call *prog.Syscall) bool {
	return g.guess[call.ID] >= maxGuess || g.byFile[call.File] >= max(min(g.best, cover.InCaller), cover.SameFile)
}
