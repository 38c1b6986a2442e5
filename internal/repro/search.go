package repro

import (
	"cmp"
	"context"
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
	// Expect names the crash that trials are for. They go on after any other data race or leak.
	Expect(title string)
	// Patience is the longest that the kernel's watchdogs take to report a hang.
	Patience() time.Duration
	Kernel() Kernel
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
	// Fuzzed is how long the workdir has been fuzzed, for the crashes that first show in a trial.
	Fuzzed time.Duration
	// OnCrash is told of every crash in a trial, whatever its title.
	OnCrash func(Outcome)
	// OnStage, if set, is given the result so far as each stage ends.
	OnStage func(Result) error
	// Symbolize, if set, gives a report its files and lines.
	Symbolize func(*crash.Report)
	// Sandbox and Setup are the guests' own. TryIn is Guests.Try in another sandbox, or nil if they cannot change.
	Sandbox string
	Setup   Setup
	TryIn   func(ctx context.Context, sandbox string, recipe Recipe, linger time.Duration) (Outcome, error)
}

// Stage is the last that a search has been through.
type Stage int

// The stages, in order. From Measured on, there is a reproducer.
const (
	Begun Stage = iota
	Found
	Minimised
	Measured
	TriedInC
	Finished
)

// Result is what a search has found. Its Programs are nil if it has no reproducer.
type Result struct {
	Reproducer
	Stage   Stage
	Outcome Outcome
	// C is empty, and CProblem says why, unless it has crashed a fresh guest.
	C, CProblem      string
	Attempts, Trials int
	// Unprivileged is as a crash's.
	Unprivileged string
	// Images is as a crash's.
	Images string
	// Log has a line for each trial.
	Log string

	// saved is the text of repro.prog, if an earlier search wrote it.
	saved string
}

const (
	// Work that a program has put off, as through RCU, is mostly done in this time.
	shortLinger, longLinger = 50 * time.Millisecond, 2 * time.Second

	someRounds, manyRounds = 5, 200
)

var hangWords = []string{"hung", "hang", "stall", "lockup", "no output", "cannot be killed", "can't die", "waiting for"}

// IsHang reports whether each trial for a title takes a watchdog's time.
func IsHang(title string) bool {
	for _, word := range hangWords {
		if strings.Contains(title, " "+word+" ") || strings.HasSuffix(title, " "+word) ||
			strings.HasPrefix(title, word) {
			return true
		}
	}
	return false
}

// lingerFor returns the least time in which a crash of this title is sure to show.
func lingerFor(title string, guests Guests) time.Duration {
	if IsHang(title) {
		return guests.Patience()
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
	// crashed lists the recipes that have been the best so far, oldest first.
	crashed []Recipe
	log     strings.Builder
}

// Run finds, minimises and measures a reproducer, confirms its C form and tries it without privileges.
// It carries on from the history's draft, if there is one.
func Run(ctx context.Context, guests Guests, job Job) (Result, error) {
	s := &search{Job: job, ctx: ctx, guests: guests, began: time.Now()}
	r := &s.result
	r.Sandbox, r.Setup = job.Sandbox, job.Setup.forHeader()
	if draft := job.History.Draft; draft != nil && !s.resume(*draft) && draft.Stage >= Measured {
		return s.snapshot(), s.err
	}
	for r.Programs == nil && r.Attempts < job.Attempts && s.hasTime() {
		r.Attempts++
		s.find()
	}
	work := map[Stage]func(){
		Found: func() {}, Minimised: s.minimize, Measured: s.measure, TriedInC: s.confirmC, Finished: s.tryUnprivileged,
	}
	for r.Programs != nil && r.Stage < Finished && s.err == nil {
		work[r.Stage+1]()
		s.endStage()
	}
	return s.snapshot(), s.err
}

// endStage passes on a stage's result. Of one that was cut short, only a smaller program is worth keeping.
func (s *search) endStage() {
	r := &s.result
	if r.Programs == nil || s.err != nil && r.Stage != Found {
		return
	}
	if s.err == nil {
		r.Stage++
	}
	if s.OnStage != nil {
		s.err = cmp.Or(s.err, s.OnStage(s.snapshot()))
	}
}

func (s *search) snapshot() Result {
	r := s.result
	r.Title, r.Log = s.Title, s.log.String()
	return r
}

func (s *search) hasTime() bool { return s.err == nil && time.Since(s.began) < s.Budget }

// lingers returns the waits to try in turn. Most hangs are in a call, and a trial waits for its calls anyway.
// Only one in a kernel's thread needs the watchdogs' time after every trial, even those that miss.
func (s *search) lingers() []time.Duration {
	return slices.Compact([]time.Duration{shortLinger, lingerFor(s.Title, s.guests)})
}

// resume takes up a draft, if it still gives the crash. This kernel may not be the one that it came from.
func (s *search) resume(draft Draft) bool {
	s.stage = "trying the saved draft"
	s.result.Attempts++
	s.log.WriteString(draft.log)
	lingers := append(s.lingers(), longLinger)
	if draft.Stage >= Measured && !IsHang(s.Title) {
		lingers = append(lingers, slices.Repeat([]time.Duration{longLinger}, draft.runsNeeded())...)
	}
	for _, s.linger = range lingers {
		if !s.crashes(draft.Recipe) {
			continue
		}
		r := &s.result
		r.Recipe, r.Stage, s.crashed = draft.Recipe, draft.Stage, []Recipe{draft.Recipe}
		if draft.Stage >= Measured {
			r.Reproducer = draft.Reproducer
			r.C = draft.C
			r.saved = draft.saved
		}
		return true
	}
	s.result.Attempts--
	return false
}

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
		alone := Recipe{Programs: []*prog.Prog{p}, Rounds: manyRounds}
		repeated = append(repeated, step{"repeating the programs in flight", alone})
	}
	raced := Recipe{Programs: last, Rounds: manyRounds, Parallel: true}
	repeated = append(repeated, step{"racing the programs in flight", raced})
	if related := s.History.related(); len(related) > 1 && len(related) <= len(all)/2 {
		once = append(once, step{"trying the programs like those in flight", briefly(related...)})
	}
	if len(all) > 1 {
		once = append(once, step{"trying the whole history", briefly(all...)})
		raced.Programs = all
		raced.Rounds = someRounds
		repeated = append(repeated, step{"racing the whole history", raced})
	}
	for _, linger := range s.lingers() {
		// When each miss takes minutes, the history goes first: what hung a thread ran long before the report.
		if linger > longLinger && len(all) > 1 {
			once = slices.Concat(once[len(once)-1:], once[:len(once)-1])
		}
		for i, each := range slices.Concat(once, repeated) {
			s.stage = each.stage
			s.linger = linger
			if i >= len(once) {
				s.linger = max(linger, longLinger)
			}
			if s.improve(each.recipe) {
				return
			}
		}
	}
}

// improve makes a recipe the best so far, if it gives the crash.
func (s *search) improve(recipe Recipe) bool {
	if !s.hasTime() || !s.crashes(recipe) {
		return false
	}
	s.result.Recipe = recipe
	s.crashed = append(s.crashed, recipe)
	return true
}

func (s *search) crashes(recipe Recipe) bool {
	outcome, same := s.try(recipe)
	if same {
		s.result.Outcome = outcome
	}
	return same
}

func (s *search) try(recipe Recipe) (outcome Outcome, same bool) {
	what := fmt.Sprintf("%d programs, %d calls, %d rounds", len(recipe.Programs), len(recipe.calls()), recipe.Rounds)
	return s.trial(what, func() (Outcome, error) { return s.guests.Try(s.ctx, recipe, s.linger) })
}

// trial returns whether the crash in question showed.
func (s *search) trial(what string, run func() (Outcome, error)) (outcome Outcome, same bool) {
	if s.err != nil {
		return outcome, false
	}
	r := &s.result
	r.Trials++
	s.Progress(Progress{s.Title, s.stage, len(r.Programs), len(r.calls()), r.Trials})
	s.guests.Expect(s.Title)
	outcome, err := run()
	s.err = cmp.Or(s.ctx.Err(), err)
	verdict := "no crash"
	if s.err == nil && outcome.Report != nil {
		verdict = outcome.Report.Title
		if outcome.Report.IsKernelFault() {
			s.OnCrash(outcome)
			s.Title = cmp.Or(s.Title, verdict)
		}
		same = s.Title != "" && outcome.Report.Matches(s.Title)
	}
	fmt.Fprintf(&s.log, "%.1fs %s: %s: %s\n", time.Since(s.began).Seconds(), s.stage, what, verdict)
	return outcome, same
}
