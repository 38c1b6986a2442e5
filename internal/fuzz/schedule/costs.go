package schedule

import (
	"math"
	"sync/atomic"
	"time"

	"longtail/internal/prog"
)

// Costs has slow calls generated less often. It is safe for concurrent use.
type Costs struct {
	generator *prog.Generator
	programs  atomic.Int64
	// mean is a call's seconds over all programs, and byCall over those that hold one call.
	mean   runningMean
	byCall []runningMean
	// logMean is that of the logarithms, which a few very slow programs do not move.
	logMean runningMean
}

// runningMean may lose one of two samples that come at once, which no one could tell.
type runningMean struct{ bits atomic.Uint64 }

func (m *runningMean) get() float64 { return math.Float64frombits(m.bits.Load()) }

func (m *runningMean) add(sample, window float64) float64 {
	mean := m.get()
	mean += (sample - mean) / window
	m.bits.Store(math.Float64bits(mean))
	return mean
}

const (
	// Calls that cost more than this many average ones are chosen that much less often, but never not at all.
	costAllowance, minCostWeight = 2, 0.02
	// A call shares its programs' time with others, so it takes a few dozen to tell whose it is.
	callWindow = 32
	// This spans many turns of every area.
	meanWindow = 2000
)

// NewCosts returns the keeper of a generator's weights.
func NewCosts(target *prog.Target, generator *prog.Generator) *Costs {
	return &Costs{generator: generator, byCall: make([]runningMean, len(target.Syscalls))}
}

// Note learns from a program's time.
func (c *Costs) Note(p *prog.Prog, elapsed time.Duration) {
	each := elapsed.Seconds() / float64(max(len(p.Calls), 1))
	window := float64(min(c.programs.Add(1), meanWindow))
	mean := c.mean.add(each, window)
	c.logMean.add(math.Log1p(each*float64(time.Second)), window)
	for _, call := range p.Calls {
		cost := c.byCall[call.Meta.ID].add(each, callWindow)
		if c.generator.Weight(call.Meta) > 0 && cost > 0 {
			c.generator.SetWeight(call.Meta, max(min(costAllowance*mean/cost, 1), minCostWeight))
		}
	}
}

// Typical returns the geometric mean of the time of a call.
func (c *Costs) Typical() time.Duration { return time.Duration(math.Expm1(c.logMean.get())) }
