package repro

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// The verdicts of a Verification.
const (
	Crashes   = "crashes"
	Fixed     = "fixed"
	Undecided = "undecided"
)

// Check asks whether a kernel still has a crash.
type Check struct {
	Reproducer
	// Config is that of the kernel that crashed, or nil.
	Config kernel.Config
	// Weakening says why the guests' set-up cannot show that the crash is gone, or is "".
	Weakening string
	// IsForeign is set for a reproducer that longtail has not measured. Any crash then counts, whatever its title.
	IsForeign bool
	// TryC, if set, takes the place of the programs. With the outcome, it says where the run fell short.
	TryC func(ctx context.Context, linger time.Duration) (_ Outcome, miss string, _ error)
	// MostRuns is 0 for as many as it takes.
	MostRuns int
	Progress func(Verification)
}

// Verification says whether a kernel still has a crash.
type Verification struct {
	Title   string `json:"title"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	Runs    int    `json:"runs"`
	// Counted is the runs that got as far as the code in question, and did not crash.
	Counted int `json:"runs_counted"`
	// Needed is how many of those show that the crash is gone.
	Needed int `json:"runs_needed"`
	// Survived is set if no guest went down in as many runs, however far they got.
	Survived bool `json:"-"`
	// Outcome is that of the run that crashed.
	Outcome Outcome `json:"-"`
}

// maxDoubt is the chance that is left of calling a crash fixed by luck.
const maxDoubt = 0.01

// runsNeeded takes every rate of crashing as equally likely before the measured runs. The chance that the
// next run misses is then (misses + 1) / (runs + 2), by Laplace's rule of succession.
func (r Reproducer) runsNeeded() (needed int) {
	// No number of misses says anything of a program that has never crashed.
	if r.neverCrashed() {
		return r.Runs
	}
	for ChanceOfMissing(r.Crashed, r.Runs, needed) > maxDoubt {
		needed++
	}
	return needed
}

// ChanceOfMissing returns the chance that a reproducer, which has crashed in some of its runs, misses so many in a row.
func ChanceOfMissing(crashed, runs, misses int) float64 {
	chance := 1.0
	for i := range misses {
		chance *= float64(runs-crashed+i+1) / float64(runs+i+2)
	}
	return chance
}

func (r Reproducer) neverCrashed() bool { return r.Runs > 0 && r.Crashed == 0 }

type verifier struct {
	Check
	guests Guests
	kernel Kernel
	// reach reads the kernel's code, which a run that crashes has no need of.
	reach  func() *reach
	result Verification
	// miss says where the latest run that does not count fell short. Other is the title of another crash.
	miss, other string
	// missOfC is what TryC has said of the latest run.
	missOfC string
}

// Verify runs a reproducer until it crashes, or has missed often enough.
func Verify(ctx context.Context, guests Guests, check Check) (Verification, error) {
	// Whoever has passed it on has seen it crash once.
	if check.IsForeign {
		check.Crashed = 1
		check.Runs = 1
	}
	v := &verifier{Check: check, guests: guests, kernel: guests.Kernel()}
	v.result = Verification{Title: check.Title, Verdict: Undecided, Needed: check.runsNeeded()}
	guests.Expect(check.Title)
	v.reach = sync.OnceValue(v.newReach)
	recipe := check.Recipe
	recipe.Traced = true
	// Tracing shifts a race, so the traced round comes on top of those that were measured.
	if recipe.races() {
		recipe.Rounds++
	}
	for !v.isOver() {
		outcome, err := v.try(ctx, recipe)
		if err != nil {
			return v.result, err
		}
		v.result.Runs++
		switch {
		case outcome.Report == nil:
			v.count(outcome)
		case outcome.Report.Matches(v.Title) || v.IsForeign && outcome.Report.IsKernelFault():
			v.result.Outcome = outcome
			if v.IsForeign {
				v.result.Title = outcome.Report.Title
			}
			v.result.Verdict = Crashes
			v.result.Reason = fmt.Sprintf("it showed in run %d", v.result.Runs)
			return v.result, nil
		default:
			v.other = outcome.Report.Title
		}
	}
	if v.result.Counted >= v.result.Needed && recipe.injectsFaults() {
		outcome, err := v.try(ctx, withOtherFaults(recipe))
		if err != nil {
			return v.result, err
		}
		if outcome.Report != nil && outcome.Report.Matches(v.Title) {
			v.result.Verdict = Crashes
			v.result.Reason = "it showed with another fail_nth"
			return v.result, nil
		}
	}
	v.conclude()
	return v.result, nil
}

func (v *verifier) try(ctx context.Context, recipe Recipe) (Outcome, error) {
	if v.Progress != nil {
		v.Progress(v.result)
	}
	if v.TryC == nil {
		return v.guests.Try(ctx, recipe, Linger(v.Title, v.guests))
	}
	outcome, miss, err := v.TryC(ctx, Linger(v.Title, v.guests))
	v.missOfC = miss
	return outcome, err
}

// Linger returns how long to wait after a run, to be sure that it has not given a crash.
func Linger(title string, guests Guests) time.Duration {
	return max(lingerFor(title, guests), longLinger)
}

// isOver goes on while the crash may yet show, even if the verdict can no longer be Fixed.
func (v *verifier) isOver() bool {
	r := v.result
	switch {
	case v.MostRuns > 0 && r.Runs >= v.MostRuns:
		return true
	case v.other != "":
		return r.Runs >= r.Needed
	}
	return max(r.Counted, r.Runs-r.Counted) >= r.Needed
}

func (v *verifier) count(outcome Outcome) {
	miss := v.missOfC
	if v.TryC == nil {
		miss = v.reach().miss(outcome.Calls)
	} else if miss == "" && len(v.Stack) > 0 {
		miss = v.reach().lack()
	}
	if miss == "" {
		v.result.Counted++
	}
	v.miss = cmp.Or(miss, v.miss)
}

func (v *verifier) newReach() *reach {
	stack := v.Stack
	if len(stack) == 0 {
		stack = StackOf(v.Title, nil)
	}
	r := &reach{site: v.kernel.locate(stack), calls: v.calls(), results: v.Results}
	r.compared = len(v.Config) > 0 && len(v.kernel.Config) > 0
	r.turnedOff = turnedOff(v.Config, v.kernel.Config)
	if len(r.results) != len(r.calls) {
		r.results = slices.Repeat([]string{resultUnknown}, len(r.calls))
	}
	return r
}

// doubt says why no number of runs can show that the crash is gone, or returns "".
func (v *verifier) doubt() string {
	if v.neverCrashed() {
		return "it crashed in none of its own runs, and so is no reproducer; search anew with --again"
	}
	r := v.Reproducer
	if len(r.Assertions) == 0 {
		r.Assertions = assertionsOf(r, v.Config)
	}
	if len(v.kernel.Config) > 0 && r.Title == "" && v.kernel.Config.Sanitizer() == "" {
		return "the kernel has no sanitizer, and nothing says that the crash needs none; give its --title"
	}
	return cmp.Or(v.Weakening, v.kernel.Blindness(r, r.Setup.number("cpus")))
}

func (v *verifier) conclude() {
	r := &v.result
	r.Survived = v.other == "" && r.Runs >= r.Needed && !v.neverCrashed()
	doubt, isShort := v.doubt(), r.Counted < r.Needed
	switch {
	case v.other != "":
		r.Reason = "the guest went down in another way: " + v.other
		return
	case doubt != "" && isShort && v.miss != "":
		r.Reason = doubt + "; " + v.miss
	case doubt != "":
		r.Reason = doubt
	case isShort && v.miss != "":
		r.Reason = fmt.Sprintf("%d of %d runs got as far as the crash: %s", r.Counted, r.Runs, v.miss)
	case v.IsForeign:
		r.Reason = fmt.Sprintf("the kernel did not crash in %d runs, and had all that the calls asked for", r.Counted)
	default:
		r.Reason = fmt.Sprintf("it did not show in %d runs; it had shown in %d of %d", r.Counted, v.Crashed, v.Runs)
	}
	if r.Runs < r.Needed {
		r.Reason += fmt.Sprintf(". That is too few runs to tell; pass --runs %d", r.Needed)
	}
	if doubt == "" && !isShort {
		r.Verdict = Fixed
	}
}

// withOtherFaults fails each call's nearby allocations in turn. Which one is the nth differs between kernels.
func withOtherFaults(recipe Recipe) Recipe {
	const widest = 8
	shifted := Recipe{Rounds: 2}
	for shift := -widest; shift <= widest; shift++ {
		for _, p := range recipe.Programs {
			shifted.Programs = append(shifted.Programs, shiftFaults(p, shift))
		}
	}
	return shifted
}

func shiftFaults(p *prog.Prog, shift int) *prog.Prog {
	p = p.Clone()
	for _, c := range p.Calls {
		if c.Props.FailNth > 0 {
			c.Props.FailNth = max(c.Props.FailNth+shift, 1)
		}
	}
	return p
}

// Replay runs the programs that came before a crash, and reports whether that gives it again.
func Replay(ctx context.Context, guests Guests, title string, history History) (bool, error) {
	guests.Expect(title)
	for _, recipe := range []Recipe{briefly(history.InFlight...), briefly(history.Programs...)} {
		outcome, err := guests.Try(ctx, recipe, Linger(title, guests))
		if err != nil || outcome.Report != nil && outcome.Report.Matches(title) {
			return err == nil, err
		}
	}
	return false, nil
}
