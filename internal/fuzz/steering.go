package fuzz

import (
	"math"
	"slices"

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
	// patterns holds those of the crashes that the call has ended in.
	patterns []*crashPattern
}

const (
	// Calls that cost more than this many average ones are chosen that much less often.
	costAllowance = 2
	minCostWeight = 0.02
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

// dropHangs removes the calls that keep timing out from a new program, whether it inherited or gained them.
func (s *source) dropHangs(p *prog.Prog) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range slices.Backward(p.Calls) {
		shun := s.hangs.shun(p, i, s.totals.earlierExecs+s.totals.execs)
		if shun > 0 && s.rnd.Float64() > math.Exp2(-shun) {
			p.RemoveCall(i)
		}
	}
}
