package repro

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"longtail/internal/crash"
	"longtail/internal/prog"
)

// Guests runs each trial in a guest that has run nothing else. Linger is how long to wait afterwards.
type Guests interface {
	Try(ctx context.Context, recipe Recipe, linger time.Duration) (Outcome, error)
	TryC(ctx context.Context, source string, linger time.Duration) (Outcome, error)
}

// Outcome is what came of a trial. Report is nil if the guest lived.
type Outcome struct {
	Report *crash.Report
	// Log is as a crash's.
	Log string
	// Culprit is the program that was running, if that is known, and Call the index of its call.
	Culprit *prog.Prog
	Call    int
}

// Progress is the state of a search.
type Progress struct {
	Title string `json:"title"`
	Stage string `json:"stage"`
	// Programs and Calls give the size of the best recipe so far.
	Programs int `json:"programs"`
	Calls    int `json:"calls"`
	Trials   int `json:"trials"`
}

// Job asks for a reproducer.
type Job struct {
	// Title is "" to take the first crash that shows.
	Title   string
	History History
	// Attempts is how many times to go through the ways of running the programs.
	Attempts int
	// Budget ends the searching and the minimising, but not the checks of the result.
	Budget   time.Duration
	Progress func(Progress)
	// OnCrash is told of every crash in a trial, whatever its title.
	OnCrash func(Outcome)
	// Sandbox is the guests' own. TryIn is Guests.Try in another, or nil if they cannot change.
	Sandbox string
	TryIn   func(ctx context.Context, sandbox string, recipe Recipe, linger time.Duration) (Outcome, error)
}

// Result is what a search has found. Its Programs are nil if the crash never showed.
type Result struct {
	Reproducer
	Outcome Outcome
	// C is empty, and CProblem says why, unless it has crashed a fresh guest.
	C, CProblem      string
	Attempts, Trials int
	// Unprivileged is as a crash's.
	Unprivileged string
	// Log has a line for each trial.
	Log string
}

const (
	// Work that a program has put off, as through RCU, is mostly done in this time.
	shortLinger, longLinger = 50 * time.Millisecond, 2 * time.Second
	// The kernel's watchdogs take up to 30 s to notice a hang.
	hangLinger = 40 * time.Second

	someRounds, manyRounds = 5, 200
	measuredRuns           = 5
)

// lingerFor returns the least time in which a crash of this title can show.
func lingerFor(title string) time.Duration {
	for _, word := range []string{"hung", "hang", "stall", "lockup", "no output", "cannot be killed", "waiting for"} {
		if strings.Contains(title, " "+word) || strings.HasPrefix(title, word) {
			return hangLinger
		}
	}
	return shortLinger
}

type search struct {
	Job
	ctx    context.Context
	guests Guests
	began  time.Time
	stage  string
	linger time.Duration
	// err is the first error, after which no trial is run.
	err    error
	result Result
	log    strings.Builder
}

// Run finds, minimises and measures a reproducer, and confirms its C form.
func Run(ctx context.Context, guests Guests, job Job) (Result, error) {
	s := &search{Job: job, ctx: ctx, guests: guests, began: time.Now()}
	for s.result.Programs == nil && s.result.Attempts < job.Attempts && s.hasTime() {
		s.result.Attempts++
		s.find()
	}
	if s.result.Programs != nil {
		s.minimize()
		s.measure()
		s.confirmC()
		s.tryUnprivileged()
	}
	s.result.Title, s.result.Sandbox, s.result.Log = s.Title, s.Sandbox, s.log.String()
	return s.result, s.err
}

func (s *search) hasTime() bool { return s.err == nil && time.Since(s.began) < s.Budget }

// find tries the cheapest ways first. Most crashes need only the program in flight, run once.
func (s *search) find() {
	all, last := s.History.Programs, s.History.InFlight
	type step struct {
		stage  string
		recipe Recipe
	}
	var once, repeated []step
	for _, p := range last {
		once = append(once, step{"trying the programs in flight", briefly(p)})
		repeated = append(repeated, step{"repeating the programs in flight", Recipe{[]*prog.Prog{p}, manyRounds, false}})
	}
	repeated = append(repeated, step{"racing the programs in flight", Recipe{last, manyRounds, true}})
	if len(all) > 1 {
		once = append(once, step{"trying the whole history", briefly(all...)})
		repeated = append(repeated, step{"racing the whole history", Recipe{all, someRounds, true}})
	}
	for i, each := range slices.Concat(once, repeated) {
		if s.stage, s.linger = each.stage, lingerFor(s.Title); i >= len(once) {
			s.linger = max(s.linger, longLinger)
		}
		if s.improve(each.recipe) {
			return
		}
	}
}

// improve makes a recipe the best so far, if it gives the crash.
func (s *search) improve(recipe Recipe) bool {
	if !s.hasTime() || !s.crashes(recipe) {
		return false
	}
	s.result.Recipe = recipe
	return true
}

func (s *search) crashes(recipe Recipe) bool {
	what := fmt.Sprintf("%d programs, %d calls, %d rounds", len(recipe.Programs), recipe.calls(), recipe.Rounds)
	outcome, same := s.trial(what, func() (Outcome, error) { return s.guests.Try(s.ctx, recipe, s.linger) })
	if same {
		s.result.Outcome = outcome
	}
	return same
}

// trial returns whether the crash in question showed.
func (s *search) trial(what string, run func() (Outcome, error)) (outcome Outcome, same bool) {
	if s.err != nil {
		return outcome, false
	}
	s.result.Trials++
	s.Progress(Progress{s.Title, s.stage, len(s.result.Programs), s.result.calls(), s.result.Trials})
	outcome, err := run()
	verdict := "no crash"
	if s.err = cmp.Or(s.ctx.Err(), err); s.err == nil && outcome.Report != nil {
		if verdict = outcome.Report.Title; outcome.Report.IsKernelFault() {
			s.OnCrash(outcome)
			s.Title = cmp.Or(s.Title, verdict)
		}
		same = verdict == s.Title
	}
	fmt.Fprintf(&s.log, "%.1fs %s: %s: %s\n", time.Since(s.began).Seconds(), s.stage, what, verdict)
	return outcome, same
}

// measure counts the crashes of a few runs, and tries more rounds if some were missed.
func (s *search) measure() {
	s.stage = "measuring"
	count := func(recipe Recipe) (crashed int) {
		for range measuredRuns {
			if s.crashes(recipe) {
				crashed++
			}
		}
		return crashed
	}
	r := &s.result
	if r.Crashed, r.Runs = count(r.Recipe), measuredRuns; r.Crashed < measuredRuns && r.Rounds < manyRounds {
		more := Recipe{r.Programs, manyRounds, r.Parallel}
		if crashed := count(more); crashed > r.Crashed {
			r.Recipe, r.Crashed = more, crashed
		}
	}
}

// ErrNoC marks an error of Guests.TryC that concerns only the C form.
var ErrNoC = errors.New("the C form cannot be tried")

// confirmC keeps the plainest C form that gives the crash.
func (s *search) confirmC() {
	s.stage = "confirming the C form"
	r := &s.result
	repeat := r.Rounds > 1
	r.CProblem = "no C form gave the crash"
	for _, options := range slices.Compact([]COptions{
		{Repeat: repeat}, {Repeat: repeat, Sandbox: true}, {Repeat: repeat, Sandbox: true, Threaded: true}, {Repeat: true, Sandbox: true, Threaded: true},
	}) {
		options.User = s.Sandbox
		source, err := C(s.Title, r.Recipe, options)
		if err != nil {
			r.CProblem = err.Error()
			return
		}
		_, same := s.trial(fmt.Sprintf("%+v", options), func() (Outcome, error) { return s.guests.TryC(s.ctx, source, max(s.linger, longLinger)) })
		if errors.Is(s.err, ErrNoC) {
			r.CProblem, s.err = s.err.Error(), nil
			return
		}
		if same {
			r.C, r.CProblem = source, ""
			return
		}
	}
}
