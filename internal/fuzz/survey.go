package fuzz

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// survey looks for the calls that lead to a goal, by trying each: first the likely ones, and most often those that come near.
type survey struct {
	// spent and stored go by call ID. Stored holds the untried programs of the corpus that end with a call.
	spent  []time.Duration
	stored [][]string
	// known holds stored programs that have come near a goal before.
	known []string
}

func newSurvey(calls int) survey {
	return survey{spent: make([]time.Duration, calls), stored: make([][]string, calls)}
}

func words(name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) }))))
}

const maxGuess = 6

// guessCalls rates each call by the words that it shares with a goal's name, rare ones most.
func (f *Fuzzer) guessCalls(goal string) []uint8 {
	wanted, holders := words(goal), map[string][]*prog.Syscall{}
	for _, call := range f.cfg.Enabled {
		for _, word := range words(call.Name + " " + call.File) {
			if len(word) > 2 && slices.Contains(wanted, word) {
				holders[word] = append(holders[word], call)
			}
		}
	}
	guess := make([]uint8, len(f.calls))
	for _, calls := range holders {
		rarity := uint8(math.Log2(float64(len(f.cfg.Enabled))/float64(len(calls))) / 2)
		for _, call := range calls {
			guess[call.ID] = min(guess[call.ID]+rarity, maxGuess)
		}
	}
	for _, call := range f.cfg.Aim.Likely {
		guess[call.ID] = maxGuess
	}
	return guess
}

// recall notes a stored program, which the survey will try in its turn.
func (f *focus) recall(record corpus.Record, calls []*prog.Syscall) {
	if slices.ContainsFunc(record.Blocks, func(block uint32) bool {
		levels := f.Nearness.Of(uint64(block))
		return levels != nil && slices.Max(levels[:]) >= cover.AtCall
	}) {
		f.known = append(f.known, record.Text)
		return
	}
	last := calls[len(calls)-1].ID
	f.stored[last] = append(f.stored[last], record.Text)
}

// A tournament of this size finds one call of thousands within a second or so.
const surveyContestants = 128

// nextSurvey chooses under the lock, and returns the slow part.
func (s *source) nextSurvey(from origin) func() *exec.Request {
	g, known := from.area.goal, s.focus.known
	if len(known) > 0 {
		s.focus.known = known[1:]
		return func() *exec.Request { return s.surveyStored(known[0], from) }
	}
	best := -1.0
	for range surveyContestants {
		call := s.cfg.Enabled[s.rnd.IntN(len(s.cfg.Enabled))]
		level := max(float64(g.byCall[call.ID]), float64(g.byFile[call.File])-1) + float64(g.guess[call.ID])
		claim := math.Exp2(level) * s.generator.Weight(call) / (s.focus.spent[call.ID] + surveyBooking).Seconds()
		if claim > best {
			best, from.call = claim, call
		}
	}
	// Without this, the same call would be chosen until its first result is back.
	s.focus.spent[from.call.ID] += surveyBooking
	if stored := &s.focus.stored[from.call.ID]; len(*stored) > 0 {
		text := takeAny(s, stored)
		return func() *exec.Request { return s.surveyStored(text, from) }
	}
	return func() *exec.Request {
		if s.generator.Weight(from.call) == 0 {
			return s.attempt(s.generator.Generate(s.rnd, nil, minLength), from)
		}
		p := s.planner.Sketch(s.rnd, from.call)
		if s.rnd.IntN(2) == 0 {
			p = s.generator.Interleave(s.rnd, p, 2)
		}
		return s.attempt(p, from)
	}
}

const surveyBooking = 2 * time.Millisecond

func (s *source) surveyStored(text string, from origin) *exec.Request {
	p := s.parse(text)
	if p == nil {
		p = s.generator.Generate(s.rnd, nil, minLength)
	}
	return s.attempt(p.WithoutProps(), from)
}
