package fuzz

import (
	"math/rand/v2"
	"slices"

	"longtail/internal/cover"
	"longtail/internal/prog"
)

// crashPattern is what all the programs that gave one crash in one call have had in common.
// It starts as all of one program, and each repeat wears it down towards the cause.
type crashPattern struct {
	title    string
	features []uint64
	// survived counts the programs that fit it and ran well.
	crashed, survived float64
}

// A crash costs as much as a hundred programs, so the chance falls fast while the pattern predicts it.
// One that has been worn down too far is soon let through again, by the programs that survive.
func (c *crashPattern) chanceToRun() float64 {
	return (c.survived + 1) / (4 * c.crashed * c.crashed)
}

func (c *crashPattern) fits(features []uint64) bool {
	return !slices.ContainsFunc(c.features, func(feature uint64) bool {
		_, has := slices.BinarySearch(features, feature)
		return !has
	})
}

// A guest whose memory is corrupt can make up titles without end.
const maxPatternsPerCall = 64

// NoteCrash learns from a program that has crashed the kernel in one of its calls or, with -1, in none.
func (f *Fuzzer) NoteCrash(title string, p *prog.Prog, call int) {
	if len(p.Calls) == 0 {
		return
	}
	end := call + 1
	if call < 0 {
		call, end = subjectOf(p.Syscalls(), len(p.Calls)-1), len(p.Calls)
	}
	features := p.Features(end)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.titles[title] {
		f.titles[title] = true
		f.areaFor(p.Syscalls(), call).favour()
	}
	state := &f.calls[p.Calls[call].Meta.ID]
	at := slices.IndexFunc(state.patterns, func(c *crashPattern) bool { return c.title == title })
	if at < 0 {
		kept := state.patterns[max(len(state.patterns)+1-maxPatternsPerCall, 0):]
		state.patterns = append(kept, &crashPattern{title: title, features: features, crashed: 1})
		return
	}
	pattern := state.patterns[at]
	if common := cover.Intersect(pattern.features, features); len(common) < len(pattern.features) {
		pattern.features, pattern.survived = common, 0
	}
	pattern.crashed++
}

// dropKnownCrashes removes the calls at which a new program would likely repeat a crash.
// It returns the patterns that the program is let through in spite of.
func (f *Fuzzer) dropKnownCrashes(rnd *rand.Rand, p *prog.Prog) (risked []*crashPattern) {
	var features []uint64
	for i, c := range slices.Backward(p.Calls) {
		state := &f.calls[c.Meta.ID]
		if features == nil && f.hasPatterns(state) {
			features = p.Features(len(p.Calls))
		}
		if features == nil {
			continue
		}
		f.mu.Lock()
		for _, pattern := range state.patterns {
			if !pattern.fits(features) || slices.Contains(risked, pattern) {
				continue
			}
			if rnd.Float64() >= pattern.chanceToRun() {
				p.RemoveCall(i)
				f.totals.skipped++
				break
			}
			risked = append(risked, pattern)
		}
		f.mu.Unlock()
	}
	return risked
}

func (f *Fuzzer) hasPatterns(state *callState) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(state.patterns) > 0
}

func (f *Fuzzer) noteSurvival(patterns []*crashPattern) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pattern := range patterns {
		pattern.survived++
	}
}
