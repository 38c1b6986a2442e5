package aim

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"longtail/internal/cover"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

// Stage is the part of the fuzzing loop that steers for an aim. It needs an executor that gives traces.
// It is safe for concurrent use.
type Stage struct {
	aim    *Aim
	env    *strategy.Env
	opts   Options
	clock  *schedule.Clock
	bandit *schedule.Bandit
	mix    *strategy.Mix
	// seen and blocks hold only what is near a goal. They start empty, so that what earlier runs have
	// reached is found again.
	seen   *feedback.Seen
	blocks *cover.Set

	mu    sync.Mutex
	goals []*progress
	// runs counts, by call ID, the times that a call was made.
	runs []int64
	// way is what OnTheWay has last returned, or nil if that is out of date.
	way    []bool
	survey survey
}

// Options is what a stage takes from the rest of a run.
type Options struct {
	// Likely lists calls that are known to lead to the goals.
	Likely []*prog.Syscall
	// Sketch returns a first program for a call.
	Sketch func(*rand.Rand, *prog.Syscall) *prog.Prog
	// Unfocused has the time of ordinary fuzzing, which the stage leaves some turns to.
	Unfocused *schedule.Clock
	// OnlyWatch has the stage follow what other programs reach, and make none.
	OnlyWatch bool
}

// NewStage returns the stage for an aim. It is the run's feedback too.
func NewStage(aim *Aim, env *strategy.Env, opts Options) *Stage {
	calls := len(env.Target.Syscalls)
	s := &Stage{
		aim: aim, env: env, opts: opts, clock: env.Clock.Part(),
		bandit: schedule.NewBandit(slices.Repeat([]int{1}, len(aim.Goals)), schedule.AreaFloor),
		seen:   feedback.NewSeen(), blocks: cover.NewSet(), runs: make([]int64, calls), survey: newSurvey(calls),
	}
	for i, goal := range aim.Goals {
		s.goals = append(s.goals, newProgress(goal.Name, s.bandit.Arm(i), guessCalls(env, goal.Name, opts.Likely)))
	}
	own := *env
	own.Neighbour = s.sibling
	own.Relevant = s.nearComparisons
	s.mix = strategy.NewMix(&own, slices.Concat(strategy.All, retries))
	return s
}

// Strategies implements strategy.Stage.
func (s *Stage) Strategies() []string { return append(s.mix.Strategies(), surveyName) }

// Areas implements fuzz.AreaOwner.
func (s *Stage) Areas() (areas []*schedule.Area) {
	for _, g := range s.goals {
		areas = append(areas, g.inside, g.near, g.surveyed)
	}
	return areas
}

// Next implements strategy.Stage.
func (s *Stage) Next(rnd *rand.Rand) (trial *strategy.Trial) {
	if s.opts.OnlyWatch {
		return nil
	}
	g := s.goals[s.bandit.Choose(rnd)]
	switch area := s.due(g); area {
	case nil:
		return nil
	case g.surveyed:
		trial = s.nextSurvey(rnd, g)
	default:
		trial = s.mix.Next(rnd, area)
		s.dropUnrelatedCalls(rnd, g, trial)
	}
	trial.Turn.Clock = s.clock
	trial.Feedback = s.Near()
	return trial
}

// The way to a goal may lead through code that looks no nearer, so after this much guest time a part
// goes to ordinary fuzzing: a small one, unless a goal has yet to be reached.
const (
	undividedTime             = 90 * time.Second
	unfocusedShare, lostShare = 0.1, 0.4
)

// due returns the area of a goal whose turn it is, or nil if it is that of ordinary fuzzing.
func (s *Stage) due(g *progress) *schedule.Area {
	s.mu.Lock()
	defer s.mu.Unlock()
	share := unfocusedShare
	if slices.ContainsFunc(s.goals, func(g *progress) bool { return g.best < cover.Inside }) {
		share = lostShare
	}
	if s.opts.Unfocused.Seconds() < share*(s.env.Clock.Seconds()-undividedTime.Seconds()) {
		return nil
	}
	if len(s.survey.known) > 0 {
		return g.surveyed
	}
	return g.due()
}

// A call that has nothing to do with a goal can cost as much as a hundred that do, so only this share of its
// programs keeps such calls. Those are how new steps are found.
const unrelatedShare = 0.2

func (s *Stage) dropUnrelatedCalls(rnd *rand.Rand, g *progress, trial *strategy.Trial) {
	if trial.Exact || rnd.Float64() < unrelatedShare {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept := trial.Prog.Keeping(g.isRelated); len(kept.Calls) > 0 {
		trial.Prog = kept
	}
}

// sibling lets one program set up a state, and another then enter the goal.
func (s *Stage) sibling(_ *rand.Rand, area *schedule.Area) *schedule.Area {
	for _, g := range s.goals {
		switch area {
		case g.near:
			return g.inside
		case g.inside:
			return g.near
		}
	}
	return area
}

// nearComparisons returns those made near a goal, if there are any.
func (s *Stage) nearComparisons(all []prog.Comparison) []prog.Comparison {
	isFar := func(c prog.Comparison) bool { return !s.aim.Nearness.Surrounds(c.PC) }
	if near := slices.DeleteFunc(slices.Clone(all), isFar); len(near) > 0 {
		return near
	}
	return all
}

// OnTheWay marks, by ID, the calls that are worth planning for.
func (s *Stage) OnTheWay() []bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.way == nil {
		s.way = make([]bool, len(s.runs))
		for _, call := range s.env.Enabled {
			s.way[call.ID] = slices.ContainsFunc(s.goals, func(g *progress) bool { return g.isOnTheWay(call) })
		}
	}
	return s.way
}
