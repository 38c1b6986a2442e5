package fuzz

import (
	"math/rand/v2"
	"slices"
	"time"
)

// bandit shares guest time among choices by what each has lately found per second.
type bandit struct {
	arms []arm
	// floor is the part of the time that is split by weight, whatever the rewards.
	floor float64
	// odds holds the running sum of the arms' chances. It is rebuilt after enough pulls.
	odds  []float64
	stale int
}

type arm struct {
	pulls, seconds, reward float64
	// weight scales both the arm's part of the floor and what its finds are worth.
	weight float64
}

const (
	// memory is the number of pulls over which the past fades: finds get rare, so it is long.
	memory       = 20000
	pullsPerOdds = 50
)

func newBandit(arms int, floor float64) *bandit {
	return &bandit{arms: slices.Repeat([]arm{{weight: 1}}, arms), floor: floor, odds: make([]float64, arms), stale: pullsPerOdds}
}

func (b *bandit) charge(choice int, elapsed time.Duration) {
	b.arms[choice].pulls++
	b.arms[choice].seconds += elapsed.Seconds()
	b.stale++
}

func (b *bandit) reward(choice int, amount float64, spent time.Duration) {
	b.arms[choice].reward += amount
	b.arms[choice].seconds += spent.Seconds()
}

func (b *bandit) choose(rnd *rand.Rand) int {
	if b.stale >= pullsPerOdds {
		b.rebuild()
	}
	choice, _ := slices.BinarySearch(b.odds, rnd.Float64()*b.odds[len(b.odds)-1])
	return choice
}

func (b *bandit) rebuild() {
	fade := max(1-float64(b.stale)/memory, 0)
	b.stale = 0
	// Each arm is taken to have had a few average pulls and one find, so untried ones look good.
	const priorPulls = 5
	total := arm{pulls: 1, seconds: 0.001}
	for i := range b.arms {
		a := &b.arms[i]
		a.pulls, a.seconds, a.reward = a.pulls*fade, a.seconds*fade, a.reward*fade
		total.pulls, total.seconds = total.pulls+a.pulls, total.seconds+a.seconds
	}
	seconds := func(a arm) float64 { return a.seconds + priorPulls*total.seconds/total.pulls }
	rate := func(a arm) float64 { return a.weight * (a.reward + 1) / seconds(a) }
	var rates, weights, sum float64
	for _, a := range b.arms {
		rates += rate(a)
		weights += a.weight
	}
	for i, a := range b.arms {
		share := b.floor*a.weight/weights + (1-b.floor)*rate(a)/rates
		// For the same share of time, a cheap arm is pulled more often.
		sum += share * (a.pulls + priorPulls) / seconds(a)
		b.odds[i] = sum
	}
}
