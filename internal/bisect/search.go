package bisect

import (
	"cmp"
	"math"
	"slices"

	"longtail/internal/repro"
)

// The results of a Test.
const (
	Crashed = "crashed"
	Clean   = "clean"
	Skipped = "skipped"
)

// Test is what some runs on one commit have shown.
type Test struct {
	Commit string `json:"commit"`
	Result string `json:"result"`
	// Runs counts those in which the crash could have shown, and Crashes those in which it has.
	Runs    int `json:"runs"`
	Crashes int `json:"crashes"`
	// Reason says why it was skipped.
	Reason string `json:"reason,omitempty"`
}

// search weighs every commit as the one that is sought. A crash rules commits out. Runs without one only make
// them less likely, so a flaky reproducer leads to more runs, and not to a wrong commit.
type search struct {
	*history
	// forFix is set if the commit ends the crash.
	forFix bool
	tests  []Test
}

// sureEnough is the chance at which a search ends.
const sureEnough = 0.99

// rate returns how often the reproducer has crashed on the commits that are known to have the bug.
func (s *search) rate() (crashes, runs int) {
	hasBug := map[string]bool{}
	for _, t := range s.tests {
		hasBug[t.Commit] = hasBug[t.Commit] || t.Result == Crashed
	}
	for _, t := range s.tests {
		if hasBug[t.Commit] {
			crashes += t.Crashes
			runs += t.Runs
		}
	}
	return crashes, runs
}

// runsNeeded returns how many runs without a crash make one step. The last steps are repeated if need be.
func (s *search) runsNeeded() (needed int) {
	const stepDoubt = 0.01
	crashes, runs := s.rate()
	for repro.ChanceOfMissing(crashes, runs, needed) > stepDoubt {
		needed++
	}
	return needed
}

// chances returns each commit's. They are all 0 if no one commit explains the tests.
func (s *search) chances() []float64 {
	misses, possible := make([]int, len(s.commits)), slices.Repeat([]bool{true}, len(s.commits))
	possible[len(possible)-1] = false
	for _, t := range s.tests {
		for sought, has := range s.contents(s.index[t.Commit]) {
			switch wouldCrash := has != s.forFix; {
			case t.Result == Crashed && !wouldCrash:
				possible[sought] = false
			case t.Result == Clean && wouldCrash:
				misses[sought] += t.Runs
			}
		}
	}
	crashes, runs := s.rate()
	chances, byMisses, total := make([]float64, len(s.commits)), map[int]float64{}, 0.0
	for i, count := range misses {
		if _, known := byMisses[count]; !known {
			byMisses[count] = repro.ChanceOfMissing(crashes, runs, count)
		}
		if possible[i] {
			chances[i] = byMisses[count]
			total += chances[i]
		}
	}
	for i := 0; total > 0 && i < len(chances); i++ {
		chances[i] /= total
	}
	return chances
}

// next returns the commit whose test will say most, or "" if none is worth one.
func (s *search) next() string {
	chances := s.chances()
	if slices.Max(chances) >= sureEnough {
		return ""
	}
	best, bestWorth := "", 0.0
	for _, candidate := range s.candidates(chances) {
		inside := 0.0
		for i, has := range s.contents(candidate) {
			if has {
				inside += chances[i]
			}
		}
		split := min(inside, 1-inside)
		if worth := split * s.chanceOfWorking(candidate); split > (1-sureEnough)/2 && worth > bestWorth {
			best, bestWorth = s.commits[candidate], worth
		}
	}
	return best
}

// candidates samples the commits by their chances, with their neighbours, since weighing one walks the whole history.
func (s *search) candidates(chances []float64) (sample []int) {
	const samples = 200
	sum := 0.0
	for i, chance := range chances {
		if int((sum+chance)*samples) > int(sum*samples) {
			sample = append(append(sample, i, max(i-1, 0)), s.parents[i]...)
		}
		sum += chance
	}
	slices.Sort(sample)
	return slices.Compact(sample)
}

// chanceOfWorking is a guess: commits that do not build come in runs.
func (s *search) chanceOfWorking(commit int) float64 {
	chance := 1.0
	for _, t := range s.tests {
		if t.Result == Skipped {
			distance := math.Abs(float64(s.index[t.Commit] - commit))
			chance *= distance / (distance + 2)
		}
	}
	return chance
}

// likeliest returns the best commit with its chance, and after it those that are not much less likely.
func (s *search) likeliest() (commits []string, confidence float64) {
	chances, order := s.chances(), make([]int, len(s.commits))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(chances[b], chances[a]) })
	confidence = chances[order[0]]
	for _, i := range order {
		if chances[i] > 0 && chances[i] > confidence/10 {
			commits = append(commits, s.commits[i])
		}
	}
	return commits, confidence
}
