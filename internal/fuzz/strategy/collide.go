package strategy

import (
	"math/rand/v2"

	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
)

// collide races a new entry's call with each call that set it up. A race shows no new coverage on the way
// to it, so chance alone seldom finds one.
type collide struct{ waiting perArea[backlog[collision]] }

// collision is the next set-up to race.
type collision struct {
	*pool.Entry
	nth int
}

func newCollide(*Env) Strategy { return &collide{} }

func (c *collide) Follow(area *schedule.Area, e *pool.Entry) {
	// It takes a maker, a set-up and the call itself.
	if e.Call >= 2 {
		c.waiting.of(area).add(collision{e, 0})
	}
}

func (c *collide) Next(rnd *rand.Rand, area *schedule.Area) *Trial {
	waiting := c.waiting.of(area)
	next, ok := waiting.take(rnd)
	if !ok {
		return nil
	}
	p := next.Prog().RacedWithSetUp(next.Call, next.nth)
	if p == nil {
		return nil
	}
	waiting.add(collision{next.Entry, next.nth + 1})
	return &Trial{Prog: p}
}
