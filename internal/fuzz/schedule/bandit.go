package schedule

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Bandit shares guest time among choices by what each has lately found per second. It is safe for
// concurrent use, and no caller waits for another.
type Bandit struct {
	arms []Arm
	// floor is the part of the time that is split by weight, whatever the rewards.
	floor float64
	// odds holds the running sum of the arms' chances. Stale counts the pulls since it was built.
	odds       atomic.Pointer[[]float64]
	stale      atomic.Int64
	rebuilding sync.Mutex
}

// Arm is one choice of a bandit.
type Arm struct {
	bandit *Bandit
	// weight scales both the arm's part of the floor and what its finds are worth.
	weight atomic.Int64
	// These gather until the next rebuild, which moves them to past.
	pulls, nanoseconds, milliReward atomic.Int64
	past                            record
}

type record struct{ pulls, seconds, reward float64 }

const (
	// memory is the number of pulls over which the past fades: finds get rare, so it is long.
	memory = 20000
	// A rebuild goes through every arm, and a few pulls change little.
	pullsPerOdds = 50
	// Each arm is taken to have had a few average pulls and one find, so untried ones look good.
	priorPulls, priorReward = 5, 1
)

// NewBandit returns a bandit with an arm of each weight.
func NewBandit(weights []int, floor float64) *Bandit {
	b := &Bandit{arms: make([]Arm, len(weights)), floor: floor}
	for i, weight := range weights {
		b.arms[i].bandit = b
		b.arms[i].weight.Store(int64(weight))
	}
	b.rebuild()
	return b
}

// Arm returns the arm of a choice.
func (b *Bandit) Arm(choice int) *Arm { return &b.arms[choice] }

// Choose returns the index of an arm.
func (b *Bandit) Choose(rnd *rand.Rand) int {
	if b.stale.Load() >= pullsPerOdds && b.rebuilding.TryLock() {
		b.rebuild()
		b.rebuilding.Unlock()
	}
	odds := *b.odds.Load()
	choice, _ := slices.BinarySearch(odds, rnd.Float64()*odds[len(odds)-1])
	return choice
}

// Charge counts a pull. A nil arm stands for a choice that no bandit has made.
func (a *Arm) Charge(elapsed time.Duration) {
	if a != nil {
		a.pulls.Add(1)
		a.nanoseconds.Add(int64(elapsed))
		a.bandit.stale.Add(1)
	}
}

// Reward counts a find, and the further time that it has taken.
func (a *Arm) Reward(amount float64, spent time.Duration) {
	if a != nil {
		a.milliReward.Add(int64(1000 * amount))
		a.nanoseconds.Add(int64(spent))
	}
}

func (b *Bandit) rebuild() {
	fade := max(1-float64(b.stale.Swap(0))/memory, 0)
	total := record{pulls: 1, seconds: 0.001}
	for i := range b.arms {
		a := &b.arms[i]
		a.past.pulls = fade * (a.past.pulls + float64(a.pulls.Swap(0)))
		a.past.seconds = fade * (a.past.seconds + time.Duration(a.nanoseconds.Swap(0)).Seconds())
		a.past.reward = fade * (a.past.reward + float64(a.milliReward.Swap(0))/1000)
		total.pulls += a.past.pulls
		total.seconds += a.past.seconds
	}
	seconds := func(a *Arm) float64 { return a.past.seconds + priorPulls*total.seconds/total.pulls }
	weight := func(a *Arm) float64 { return float64(a.weight.Load()) }
	rate := func(a *Arm) float64 { return weight(a) * (a.past.reward + priorReward) / seconds(a) }
	var rates, weights, sum float64
	for i := range b.arms {
		rates += rate(&b.arms[i])
		weights += weight(&b.arms[i])
	}
	odds := make([]float64, len(b.arms))
	for i := range b.arms {
		a := &b.arms[i]
		share := b.floor*weight(a)/weights + (1-b.floor)*rate(a)/rates
		// For the same share of time, a cheap arm is pulled more often.
		sum += share * (a.past.pulls + priorPulls) / seconds(a)
		odds[i] = sum
	}
	b.odds.Store(&odds)
}
