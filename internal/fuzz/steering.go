package fuzz

import (
	"math"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// callState is what the fuzzer has learned of one call.
type callState struct {
	CallStats
	// entries holds those that are kept for the call, oldest first.
	entries []*entry
	// cost is a running mean of the time of the programs that hold the call, for each of their calls.
	cost float64
	// shunned is how many times less often the call is made for crashing, as a power of 2, at shunnedAt.
	shunned   float64
	shunnedAt time.Time
}

const (
	// Calls that cost more than this many average ones are chosen that much less often.
	costAllowance = 2
	minCostWeight = 0.02

	// Each crash costs a boot, so a call that repeats a known one is made 8 times less often,
	// and wins back a factor of 2 every two minutes, since other bugs may lie behind it.
	shunPerCrash = 3
	maxShun      = 12
	shunHalfLife = 2 * time.Minute
)

// noteCost steers away from slow calls. The caller holds the lock.
func (f *Fuzzer) noteCost(p *prog.Prog, result *exec.Result) {
	cost := result.Elapsed.Seconds() / float64(max(len(p.Calls), 1))
	f.totals.costed++
	f.totals.meanCost += (cost - f.totals.meanCost) / min(f.totals.costed, 2000)
	for _, c := range p.Calls {
		state := &f.calls[c.Meta.ID]
		if state.cost += (cost - state.cost) / 32; f.generator.Weight(c.Meta) > 0 && state.cost > 0 {
			f.generator.SetWeight(c.Meta, max(min(costAllowance*f.totals.meanCost/state.cost, 1), minCostWeight))
		}
	}
}

func (c *callState) shun() float64 {
	if c.shunned == 0 {
		return 0
	}
	return max(c.shunned-float64(time.Since(c.shunnedAt))/float64(shunHalfLife), 0)
}

// Avoid makes a call rarer for a while, because it has brought a guest down in a known way.
func (f *Fuzzer) Avoid(call *prog.Syscall) {
	f.mu.Lock()
	defer f.mu.Unlock()
	state := &f.calls[call.ID]
	state.shunned, state.shunnedAt = min(state.shun()+shunPerCrash, maxShun), time.Now()
}

// dropAvoided removes avoided calls from a new program, whether it inherited or gained them.
func (s *source) dropAvoided(p *prog.Prog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, c := range slices.Backward(p.Calls) {
		shun := s.calls[c.Meta.ID].shun() + s.hangs.shun(p, i, s.totals.earlierExecs+s.totals.execs)
		if shun > 0 && s.rnd.Float64() > math.Exp2(-shun) {
			p.RemoveCall(i)
		}
	}
}
