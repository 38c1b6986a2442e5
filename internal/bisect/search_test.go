package bisect

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// withMerges returns a history in which every tenth commit merges the four after it.
func withMerges(count int) *history {
	var lines []string
	for i := range count {
		line := fmt.Sprint(i, " ", i+1)
		switch i % 10 {
		case 0:
			line = fmt.Sprint(i, " ", i+5, " ", i+1)
		case 4:
			line = fmt.Sprint(i, " ", i+4)
		}
		lines = append(lines, line)
	}
	return newHistory(append(lines, fmt.Sprint(count)))
}

// simulate bisects with a reproducer that crashes at some rate.
func simulate(s *search, sought int, rate float64, isBroken func(int) bool, rnd *rand.Rand) {
	test := func(commit, crashes, runs int) {
		t := Test{Commit: s.commits[commit], Result: Clean}
		for t.Crashes < crashes && t.Runs < runs {
			t.Runs++
			if s.contents(commit)[sought] != s.forFix && rnd.Float64() < rate {
				t.Crashes++
				t.Result = Crashed
			}
		}
		if isBroken(commit) {
			t = Test{Commit: t.Commit, Result: Skipped}
		}
		s.tests = append(s.tests, t)
	}
	bad, good := 0, len(s.commits)-1
	if s.forFix {
		bad, good = good, bad
	}
	test(bad, crashesMeasured, mostRunsMeasured)
	test(good, 1, s.runsNeeded())
	for commit := s.next(); commit != ""; commit = s.next() {
		test(s.index[commit], 1, s.runsNeeded())
	}
}

func TestTheCommitIsFoundHoweverFlakyTheReproducer(t *testing.T) {
	const bisections = 100
	for _, rate := range []float64{1, 0.2} {
		wrong, tests := 0, 0
		for seed := range uint64(bisections) {
			rnd := rand.New(rand.NewPCG(seed, 0))
			s, sought := &search{history: withMerges(200), forFix: seed%2 == 1}, rnd.IntN(200)
			broken := (sought + 20 + rnd.IntN(140)) % 200
			simulate(s, sought, rate, func(i int) bool { return i > max(broken, 0) && i < min(broken+12, 200) }, rnd)
			commits, confidence := s.likeliest()
			if len(commits) != 1 || confidence < sureEnough {
				t.Fatalf("seed %d: %v at %v", seed, commits, confidence)
			}
			if commits[0] != s.commits[sought] {
				wrong++
			}
			tests += len(s.tests)
		}
		if wrong > int(bisections*(1-rate)*2*(1-sureEnough)) || tests > 14*bisections {
			t.Errorf("at a rate of %v, %d are wrong, with %d tests", rate, wrong, tests)
		}
	}
}

func TestCommitsThatCannotBeToldApartAreAllNamed(t *testing.T) {
	s := &search{history: withMerges(200)}
	simulate(s, 56, 1, func(i int) bool { return i == 56 || i == 57 }, rand.New(rand.NewPCG(1, 0)))
	commits, confidence := s.likeliest()
	if slices.Sort(commits); !slices.Equal(commits, []string{"55", "56", "57"}) || confidence > 0.34 {
		t.Error(commits, confidence)
	}
}
