package aim

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
	"unicode"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

const surveyName = "survey"

// survey looks for the calls that lead to a goal, by trying each: first the likely ones, and most often
// those that come near.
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

// words returns those of a name that are long enough to mean something.
func words(name string) []string {
	all := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(word string) bool { return len(word) <= 2 })
}

// A name is worth at most as much as having reached the call of a goal.
const maxGuess = uint8(cover.AtCall)

// guessCalls rates each call by the words that it shares with a goal's name, rare ones most.
func guessCalls(env *strategy.Env, goal string, likely []*prog.Syscall) []uint8 {
	wanted, holders := words(goal), map[string][]*prog.Syscall{}
	for _, call := range env.Enabled {
		for _, word := range words(call.Name + " " + call.File) {
			if slices.Contains(wanted, word) {
				holders[word] = append(holders[word], call)
			}
		}
	}
	guess := make([]uint8, len(env.Target.Syscalls))
	for _, calls := range holders {
		rarity := uint8(math.Log2(float64(len(env.Enabled))/float64(len(calls))) / 2)
		for _, call := range calls {
			guess[call.ID] = min(guess[call.ID]+rarity, maxGuess)
		}
	}
	for _, call := range likely {
		guess[call.ID] = maxGuess
	}
	return guess
}

// Recall implements fuzz.Recaller. Replaying all of a large corpus on a patched kernel would leave no time
// for the goals, so the survey tries each program in its turn.
func (s *Stage) Recall(record corpus.Record, calls []*prog.Syscall) {
	wasNear := slices.ContainsFunc(record.Blocks, func(block uint32) bool {
		levels := s.aim.Nearness.Of(uint64(block))
		return levels != nil && slices.Max(levels[:]) >= cover.AtCall
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if wasNear {
		s.survey.known = append(s.survey.known, record.Text)
		return
	}
	last := calls[len(calls)-1].ID
	s.survey.stored[last] = append(s.survey.stored[last], record.Text)
}

func (s *Stage) nextSurvey(rnd *rand.Rand, g *progress) *strategy.Trial {
	call, stored := s.chooseSurvey(rnd, g)
	trial := &strategy.Trial{
		Prog: s.surveyProgram(rnd, call, stored), Strategy: surveyName, Turn: schedule.Turn{Area: g.surveyed},
	}
	if call != nil {
		trial.Observe = func(result *exec.Result, _ []feedback.Finding) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.survey.spent[call.ID] += result.Elapsed
		}
	}
	return trial
}

const (
	// A tournament of this size finds one call of thousands within a second or so.
	surveyContestants = 128
	// A call is charged this at once, or it would be chosen again until its first result is back.
	surveyBooking = 2 * time.Millisecond
)

// chooseSurvey returns a call to try, a stored program, or both.
func (s *Stage) chooseSurvey(rnd *rand.Rand, g *progress) (chosen *prog.Syscall, stored string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known := s.survey.known; len(known) > 0 {
		s.survey.known = known[1:]
		return nil, known[0]
	}
	best := -1.0
	for range surveyContestants {
		call := s.env.Enabled[rnd.IntN(len(s.env.Enabled))]
		level := max(float64(g.byCall[call.ID]), float64(g.byFile[call.File])-1) + float64(g.guess[call.ID])
		claim := math.Exp2(level) * s.env.Generator.Weight(call) / (s.survey.spent[call.ID] + surveyBooking).Seconds()
		if claim > best {
			best = claim
			chosen = call
		}
	}
	s.survey.spent[chosen.ID] += surveyBooking
	if texts := s.survey.stored[chosen.ID]; len(texts) > 0 {
		i := rnd.IntN(len(texts))
		stored = texts[i]
		s.survey.stored[chosen.ID] = slices.Delete(texts, i, i+1)
	}
	return chosen, stored
}

func (s *Stage) surveyProgram(rnd *rand.Rand, call *prog.Syscall, stored string) *prog.Prog {
	generator := s.env.Generator
	if stored != "" {
		if p, _ := s.env.Target.Parse(stored, prog.Lenient); p != nil {
			return p.WithoutProps()
		}
	}
	if call == nil || generator.Weight(call) == 0 {
		return generator.Generate(rnd, nil, strategy.MinLength)
	}
	p := s.opts.Sketch(rnd, call)
	if rnd.IntN(2) == 0 {
		return generator.Interleave(rnd, p, minTries)
	}
	return p
}
