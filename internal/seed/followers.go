package seed

import (
	"math/rand/v2"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// A program and its set-up cost many times what one more call does. So other goals that can use an attempt's
// resources follow it in the same program.
const (
	followersPerAttempt = 12
	// A call that has failed this often with plausible arguments needs attempts of its own.
	maxFollows = 16
)

// followersOf returns some unsolved calls that take what a call takes or makes, the least tried first.
func (p *Planner) followersOf(rnd *rand.Rand, leader *prog.Syscall, wanted []bool) (followers []*prog.Syscall) {
	calls := p.siblings(leader)
	for _, made := range p.target.Makes(leader) {
		calls = append(calls, p.generator.Takers(made.Name)...)
	}
	var goals []*goal
	for _, call := range calls {
		g := p.goals[call]
		if g == nil || call == leader || g.follows >= maxFollows || p.solved(call) || wanted != nil && !wanted[call.ID] {
			continue
		}
		// A slow call would be charged to the leader.
		if call.Attrs.Timeout == 0 && rnd.Float64() < p.generator.Weight(call) {
			goals = append(goals, g)
		}
	}
	// One call may spoil the resource for those after it, so the order varies.
	rnd.Shuffle(len(goals), func(i, j int) { goals[i], goals[j] = goals[j], goals[i] })
	slices.SortStableFunc(goals, func(a, b *goal) int { return a.follows - b.follows })
	for _, g := range goals[:min(len(goals), followersPerAttempt)] {
		g.follows++
		followers = append(followers, g.call)
	}
	return followers
}

// judgeFollowers lets a follower's refusal stand for its first attempt, unless it was about the resource.
func (p *Planner) judgeFollowers(attempt *Attempt, result *exec.Result) {
	worked := func(i int) bool { return result.Calls[i].Succeeded() }
	for i := range result.Calls {
		call := &result.Calls[i]
		g := p.goals[attempt.Prog.Calls[i].Meta]
		if g == nil || g.best != nil || !call.Started || worked(i) || !slices.Contains(attempt.followers, g.call) ||
			remedyFor(errnoOf(call)) == otherResource {
			continue
		}
		g.note(call)
		g.best = attempt.Prog.WayTo(i, worked)
		g.errno = errnoOf(call)
		g.due += (result.Elapsed + time.Millisecond).Seconds() / g.weight / 2
	}
}
