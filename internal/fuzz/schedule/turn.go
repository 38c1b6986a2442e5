package schedule

import (
	"math"
	"sync/atomic"
	"time"
)

// Clock adds up guest time. Its zero value is ready, and it is safe for concurrent use.
type Clock struct {
	whole *Clock
	spent atomic.Int64
}

// Part returns a new clock whose time counts for this one too.
func (c *Clock) Part() *Clock { return &Clock{whole: c} }

// Add counts more time.
func (c *Clock) Add(elapsed time.Duration) {
	for ; c != nil; c = c.whole {
		c.spent.Add(int64(elapsed))
	}
}

// Seconds returns the time so far.
func (c *Clock) Seconds() float64 { return time.Duration(c.spent.Load()).Seconds() }

// Turn is the choices that led to a program. They are charged with its time, and credited with its finds.
type Turn struct {
	Area *Area
	// Strategy is nil if no bandit has chosen it.
	Strategy *Arm
	Clock    *Clock
}

// Charge counts the program's own time.
func (t Turn) Charge(elapsed time.Duration) {
	t.Area.Arm.Charge(elapsed)
	t.Area.Explored.Add(elapsed)
	t.Area.Execs.Add(1)
	t.Strategy.Charge(elapsed)
	t.Clock.Add(elapsed)
}

// A new guest takes about this long to start, and to warm up under emulation.
const restartCost = 2 * time.Second

// ChargeLoss counts a program that has cost its guest. An area whose programs hang then gets fewer of them,
// and no more than its share of the time.
func (t Turn) ChargeLoss(elapsed time.Duration) { t.Area.Arm.Charge(elapsed + restartCost) }

// The root keeps one lucky find from taking all the time.
const blocksExponent = 0.75

// Credit counts new blocks.
func (t Turn) Credit(blocks int) {
	t.Area.Blocks.Add(int64(blocks))
	t.reward(math.Pow(float64(blocks), blocksExponent), 0)
}

// storedWorth is what a stored program earns beside a new block's 1. It steers once blocks are rare.
const storedWorth = 0.2

// Settle counts a triage that has ended, in the place of the time that was booked for it.
func (t Turn) Settle(edges int, spent, booked time.Duration) {
	t.Area.Triaged.Add(spent - booked)
	t.reward(storedWorth*float64(min(edges, 1)), spent)
}

func (t Turn) reward(amount float64, spent time.Duration) {
	t.Area.Arm.Reward(amount, spent)
	t.Strategy.Reward(amount, spent)
}
