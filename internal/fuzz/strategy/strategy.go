// Package strategy has the ways to get the next program. To add one, write its file and add a line to All.
package strategy

import (
	"math/rand/v2"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// All lists the strategies of an ordinary run.
var All = []Kind{
	{Name: "generate", About: "makes a new program", New: newGenerate},
	mutation(prog.MutateInsert, "adds a call to a stored program"),
	mutation(prog.MutateRemove, "takes a call out of a stored program"),
	mutation(prog.MutateArgs, "changes a call's arguments"),
	mutation(prog.MutateSplice, "joins two stored programs"),
	mutation(prog.MutateRepeat, "makes one of a program's calls again"),
	mutation(prog.MutateRace, "runs two of a program's calls at once"),
	mutation(prog.MutateBurst, "adds several calls on one resource"),
	{Name: "hints", About: "tries the values that the kernel compared arguments with", New: newHints, Firm: true},
	{Name: "faults", About: "fails each allocation of a call in turn", New: newFaults},
	{Name: "collide", About: "races a call with each call that set it up", New: newCollide},
	{Name: "images", About: "corrupts a disk image, and works on its files", New: newImages, Share: imageShare},
	{Name: "usb", About: "plugs in a new USB device", New: newUSB, Share: usbShare},
}

// Kind is a line of the list.
type Kind struct {
	// Name and About are shown in the statistics.
	Name, About string
	New         func(*Env) Strategy
	// Share, if set, is its part of the turns in the areas where it has work. The others compete for the rest.
	Share float64
	// Firm is set if it gives up no turn to those that have a Share.
	Firm bool
}

// Strategy is one way to get programs. It must be safe for concurrent use.
type Strategy interface {
	// Next returns a trial, or nil if the strategy has no work in the area.
	Next(*rand.Rand, *schedule.Area) *Trial
}

// Func is a strategy with no state.
type Func func(*rand.Rand, *schedule.Area) *Trial

// Next implements Strategy.
func (f Func) Next(rnd *rand.Rand, area *schedule.Area) *Trial { return f(rnd, area) }

// Follower is a strategy that has work to do for each new entry.
type Follower interface {
	Follow(*schedule.Area, *pool.Entry)
}

// Stage is a use of the guests' time, such as exploring or planning. It must be safe for concurrent use.
type Stage interface {
	// Next returns a trial, or nil to leave the turn to the next stage.
	Next(*rand.Rand) *Trial
	// Strategies returns the names that its trials can have.
	Strategies() []string
}

// Trial is a program to run, and what is to come of its result.
type Trial struct {
	// Prog may lose the calls that are being held back, unless Exact is set.
	Prog  *prog.Prog
	Exact bool
	Use   Use
	// Observe, if set, gets the result, even that of a program that was not run. It must be quick.
	Observe func(*exec.Result, []feedback.Finding)
	// WholeTrace is set if Observe needs the blocks that are not new.
	WholeTrace bool

	// The stage fills in the rest. A nil Feedback is the run's, and a Turn with no area is not charged.
	Strategy string
	Turn     schedule.Turn
	Feedback feedback.Feedback
}

// Use says what a trial is run for.
type Use uint8

// The choices of Use.
const (
	// ForCorpus has new signal triaged.
	ForCorpus Use = iota
	// ForCredit rewards new signal, and leaves it for a plain program to find.
	ForCredit
	// ForCounting has coverage measured, and nothing learned from it.
	ForCounting
	// ForComparisons traces those, and no coverage.
	ForComparisons
	// ForCrashes traces nothing.
	ForCrashes
)

// Collect returns what the executor is to record.
func (u Use) Collect() exec.Collect {
	switch u {
	case ForComparisons:
		return exec.CollectComparisons
	case ForCrashes:
		return exec.CollectNothing
	}
	return exec.CollectCoverage
}
