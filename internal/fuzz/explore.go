package fuzz

import (
	"math"
	"slices"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// strategy is a way to get the next program. The first values are those of prog.Mutation.
type strategy uint8

const (
	generate = strategy(prog.Mutations) + iota
	followHints
	injectFaults
	raceSetUps
	// These two are only for goals.
	vary
	interleave
	// The bandit chooses among those above. The rest have shares of their own.
	planned
	surveyed
	corruptImages
	plugDevices
	strategies
)

const strategyFloor = 0.25

func (s strategy) String() string {
	if s < generate {
		return prog.Mutation(s).String()
	}
	return [...]string{"generate", "hints", "faults", "rivals", "vary", "interleave", "plan", "survey", "images", "usb"}[s-generate]
}

// origin is the choice that led to a program, which is charged for its time and credited with its finds.
type origin struct {
	area     *area
	strategy strategy
	// call is the one that the planner or the survey is trying, or nil.
	call *prog.Syscall
}

// wanders reports whether the choice had no goal in view.
func (from origin) wanders() bool { return from.area.goal == nil && from.strategy != planned }

// New programs have this many calls. Longer ones take longer to minimise than they save.
const minLength, maxLength = 4, 16

// explore returns a program that has not been tried.
func (s *source) explore() *exec.Request {
	s.mu.Lock()
	from := origin{area: s.areas[s.rnd.IntN(len(s.areas))], strategy: generate}
	if s.focus != nil && !s.mayWander() {
		from = s.chooseAimed()
	} else if !s.cfg.Blind {
		from = origin{area: s.areas[s.byArea.choose(s.rnd)], strategy: strategy(s.byStrategy.choose(s.rnd))}
		from.strategy = s.hostileInput(from)
	}
	var request func() *exec.Request
	switch from.strategy {
	case followHints:
		request = s.nextHint(from)
	case injectFaults:
		request = s.nextFault(from)
	case raceSetUps:
		request = s.nextRivalry(from)
	case vary, interleave:
		request = s.nextRetry(from)
	case surveyed:
		request = s.nextSurvey(from)
	case corruptImages:
		request = s.nextImage(from)
	case plugDevices:
		request = s.nextDevice(from)
	}
	if request == nil && from.strategy > generate {
		from.strategy = strategy(s.rnd.IntN(int(generate)))
	}
	if request == nil {
		request = s.nextProgram(from)
	}
	s.mu.Unlock()
	return request()
}

// nextProgram chooses under the lock, and returns the slow part, which needs none.
func (s *source) nextProgram(from origin) func() *exec.Request {
	if from.strategy == generate || len(from.area.entries) == 0 {
		from.strategy = generate
		var first *prog.Syscall
		if calls := from.area.calls; len(calls) > 0 {
			if call := calls[s.rnd.IntN(len(calls))]; from.area.goal != nil || len(from.area.mounts) > 0 || s.rnd.Float64() < s.generator.Weight(call) {
				first = call
			}
		}
		return func() *exec.Request {
			return s.attempt(s.generator.Generate(s.rnd, first, minLength+s.rnd.IntN(maxLength-minLength+1)), from)
		}
	}
	parent, donors := from.area.pick(s.rnd), from.area
	other := s.areas[s.rnd.IntN(len(s.areas))]
	if g := from.area.goal; g != nil {
		// One program sets up a state, and the other then enters the goal.
		other = map[*area]*area{g.near: g.inside, g.inside: g.near}[from.area]
	}
	if len(other.entries) > 0 && s.rnd.IntN(2) == 0 {
		donors = other
	}
	donor := parent
	if from.strategy == strategy(prog.MutateSplice) {
		donor = donors.pick(s.rnd)
	}
	return func() *exec.Request {
		p := s.generator.Mutate(s.rnd, parent.prog(), prog.Mutation(from.strategy), donor.prog())
		// Many states lie two or three steps away, with nothing new in between.
		for from.strategy != strategy(prog.MutateRace) && s.rnd.IntN(2) == 0 {
			p = s.generator.Mutate(s.rnd, p, followUps[s.rnd.IntN(len(followUps))], nil)
		}
		return s.attempt(p, from)
	}
}

var followUps = []prog.Mutation{prog.MutateInsert, prog.MutateArgs, prog.MutateRepeat, prog.MutateBurst, prog.MutateBurst}

// attempt returns the request that runs a new program, less the calls that are being avoided.
func (s *source) attempt(p *prog.Prog, from origin) *exec.Request {
	p = s.dropStrays(p, from)
	s.dropHangs(p)
	return s.try(p, from)
}

// try returns the request that runs a program, but for a known crash, and follows up on what it finds.
func (s *source) try(p *prog.Prog, from origin) *exec.Request {
	risked := s.dropKnownCrashes(s.rnd, p)
	return &exec.Request{Prog: p, Collect: exec.CollectCoverage, OnlyNew: !s.cfg.Blind, Tolerant: true, Done: func(result *exec.Result) {
		s.charge(from, p, result)
		if len(risked) > 0 && result.Status <= exec.TimedOut {
			s.noteSurvival(risked)
		}
		found := s.news(p, result, from.wanders())
		if len(found) == 0 || s.cfg.Blind {
			return
		}
		s.credit(from, found)
		// A call that used up the program's time would do so at each rerun.
		found = slices.DeleteFunc(found, func(each finding) bool {
			timedOut := result.Status == exec.TimedOut && !result.Calls[each.call].Finished
			if timedOut {
				s.putBack(each)
			}
			return timedOut
		})
		if found, booked := s.afford(from.area, found, result.Elapsed); len(found) > 0 {
			end := endOf(found, result)
			s.jobs.Go(func() {
				t := &triage{Fuzzer: s.Fuzzer, queue: &s.urgent}
				edges := t.run(p.Filter(func(i int) bool { return i < end }).WithoutProps(), found, "")
				s.settle(from, edges, t.spent, booked)
			})
		}
	}}
}

func (f *Fuzzer) charge(from origin, p *prog.Prog, result *exec.Result) {
	if result.Status > exec.TimedOut {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	a, elapsed := from.area, result.Elapsed
	a.byArea.charge(a.index, elapsed)
	a.explored, a.execs, f.totals.explored = a.explored+elapsed, a.execs+1, f.totals.explored+elapsed
	switch {
	case from.strategy == planned:
		f.totals.planned += elapsed
		f.calls[from.call.ID].notePlanned(from.call, p, result)
	case from.strategy < planned:
		a.byStrategy.charge(int(from.strategy), elapsed)
	case from.call != nil:
		f.focus.spent[from.call.ID] += elapsed
	}
	if from.wanders() {
		f.totals.wandered += elapsed
	}
	f.totals.strategies[from.strategy].Execs++
	f.totals.strategies[from.strategy].Seconds += elapsed.Seconds()
	f.noteCost(p, result)
}

// credit rewards a choice for new blocks. The root keeps one lucky find from taking all the time.
func (f *Fuzzer) credit(from origin, found []finding) {
	blocks := 0
	for _, each := range found {
		blocks += each.blocks
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	from.reward(math.Pow(float64(blocks), 0.75), 0)
	f.totals.strategies[from.strategy].Blocks += int64(blocks)
	if from.area.blocks += int64(blocks); from.strategy == planned {
		f.calls[from.call.ID].PlannedBlocks += int64(blocks)
	}
}

// edgeWorth is what a stored program earns beside a new block's 1. It steers once blocks are rare.
const edgeWorth = 0.2

// settle accounts for a triage that has ended.
func (f *Fuzzer) settle(from origin, edges int, spent, booked time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	from.area.triaged += spent - booked
	from.reward(edgeWorth*float64(min(edges, 1)), spent)
	f.totals.strategies[from.strategy].Edges += int64(edges)
}

func (from origin) reward(amount float64, spent time.Duration) {
	if from.area.byArea.reward(from.area.index, amount, spent); from.strategy < planned {
		from.area.byStrategy.reward(int(from.strategy), amount, spent)
	}
}
