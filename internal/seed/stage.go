package seed

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/stats"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

// The planner's part of the time that is not triage's, for as long as each attempt makes a call succeed.
const (
	// UsualShare leaves as much to the search that builds on its programs.
	UsualShare = 0.5
	// AimedShare is for a run with an aim, to which few of the calls that it solves are of any use.
	AimedShare = 0.1
)

// The calls that are left get ever harder. So an attempt's time counts once more for each so many in a row
// that have solved nothing, until the share is down to the least.
const dryAttempts, leastShare = 2, 0.05

const stageName = "plan"

// Stage is the planner as a part of the fuzzing loop. Set its fields before the loop starts.
type Stage struct {
	*Planner
	Share float64
	// Wanted, if set, marks by ID the calls to plan for just now.
	Wanted func() []bool
	// Feedback is nil for the run's.
	Feedback feedback.Feedback

	env   *strategy.Env
	clock *schedule.Clock
	alone bool
	// succeededBefore goes by call ID.
	succeededBefore []bool

	mu       sync.Mutex
	planning []stats.Planning
	// dry counts the attempts since one has made its call succeed.
	dry int
	// penalty is time that counts against the share without having been spent.
	penalty schedule.Clock
}

// NewStage returns a stage that plans for some of the enabled calls.
func NewStage(env *strategy.Env, goals []*prog.Syscall) *Stage {
	calls := len(env.Target.Syscalls)
	return &Stage{
		Planner: NewPlanner(NewIndex(env.Target), env.Generator, goals, env.Features.Comparisons),
		Share:   UsualShare, env: env, clock: env.Clock.Part(),
		succeededBefore: make([]bool, calls), planning: make([]stats.Planning, calls),
	}
}

// RunAlone is for a stage that has the guests to itself. Whoever has named its goals wants a program for
// each, whatever it has done in earlier runs.
func (s *Stage) RunAlone() {
	s.alone = true
	s.Persist()
}

// Strategies implements strategy.Stage.
func (*Stage) Strategies() []string { return []string{stageName} }

// Next implements strategy.Stage.
func (s *Stage) Next(rnd *rand.Rand) *strategy.Trial {
	if !s.alone && s.clock.Seconds()+s.penalty.Seconds() >= s.Share*s.env.Clock.Seconds() || s.Idle() {
		return nil
	}
	var wanted []bool
	if s.Wanted != nil {
		wanted = s.Wanted()
	}
	attempt := s.Plan(rnd, wanted)
	if attempt == nil {
		return nil
	}
	// The planner keeps its programs, and the loop may drop calls from the one that it is given.
	attempt.Prog = attempt.Prog.Clone()
	trial := &strategy.Trial{
		Prog: attempt.Prog, WholeTrace: true, Strategy: stageName, Feedback: s.Feedback,
		Turn: schedule.Turn{Area: s.env.Areas.Of([]*prog.Syscall{attempt.Call}, 0), Clock: s.clock},
		Observe: func(result *exec.Result, findings []feedback.Finding) {
			s.Judge(attempt, result)
			s.count(attempt, result, findings)
		},
	}
	if attempt.Traced {
		trial.Use = strategy.ForComparisons
	}
	return trial
}

func (s *Stage) count(attempt *Attempt, result *exec.Result, findings []feedback.Finding) {
	if result.Status > exec.TimedOut {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	own := &s.planning[attempt.Call.ID]
	own.Planned++
	own.PlannedBlocks += int64(feedback.Blocks(findings))
	s.dry++
	for i := range result.Calls {
		call := attempt.Prog.Calls[i].Meta
		if result.Calls[i].Succeeded() && (call == attempt.Call || slices.Contains(attempt.followers, call)) {
			s.planning[call.ID].PlanWorked = true
			s.dry = 0
		}
	}
	extra := min(float64(s.dry)/dryAttempts, s.Share/leastShare-1)
	s.penalty.Add(time.Duration(extra * float64(result.Elapsed)))
}

// Added implements pool.Listener.
func (s *Stage) Added(e *pool.Entry) {
	succeeded := e.Succeeded
	// The store does not say how the call fared.
	if call := e.Calls[e.Call]; e.Origin != pool.Triaged {
		succeeded = (s.succeededBefore[call.ID] || s.solved(call)) && s.HasResources(e.Calls, e.Call)
	}
	s.Learn(e.Text(), e.Calls, e.Call, succeeded)
}

// Removed implements pool.Listener.
func (*Stage) Removed(*pool.Entry) {}

// Resume implements fuzz.Annotator.
func (s *Stage) Resume(byName map[string]stats.Call) {
	for name, counts := range byName {
		call := s.target.Syscall(name)
		if call == nil {
			continue
		}
		s.planning[call.ID] = counts.Planning
		s.succeededBefore[call.ID] = counts.Succeeded > 0
		if counts.Succeeded > 0 && !s.alone {
			s.Solved(call)
		}
	}
}

// Annotate implements fuzz.Annotator.
func (s *Stage) Annotate(call *prog.Syscall, counts *stats.Call) {
	if counts.Succeeded == 0 {
		progress := s.Progress(call)
		counts.Missing = progress.Missing
		counts.Stuck = progress.Stuck
		counts.Unlocks = progress.Unlocks
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	counts.Planning = s.planning[call.ID]
}
