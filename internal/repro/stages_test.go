package repro

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/crash"
	"longtail/internal/testenv"
)

// scripted is a kernel whose trials a test decides.
type scripted struct {
	fakeKernel
	title   string
	crashes func(recipe Recipe, linger time.Duration) bool
	inC     func() bool
}

func (k scripted) outcome(crashed bool) (Outcome, error) {
	if !crashed {
		return Outcome{}, nil
	}
	return Outcome{Report: &crash.Report{Title: k.title, Text: "report"}, Log: "log"}, nil
}

func (k scripted) Try(_ context.Context, recipe Recipe, linger time.Duration) (Outcome, error) {
	return k.outcome(k.crashes(recipe, linger))
}

func (k scripted) TryC(context.Context, string, time.Duration) (Outcome, error) {
	return k.outcome(k.inC != nil && k.inC())
}

func storedCrash(t *testing.T, title, program string) (*crash.Store, crash.Crash) {
	store := crash.NewStore(t.TempDir())
	saved, err := store.Add(&crash.Report{Title: title}, logOf(program), 0)
	if err != nil {
		t.Fatal(err)
	}
	return store, saved
}

func jobFor(t *testing.T, saved crash.Crash) Job {
	history, err := HistoryOf(testenv.Builtin(t).Target, saved, 0)
	if err != nil {
		t.Fatal(err)
	}
	return Job{
		Title: saved.Title, History: history, Attempts: 1, Budget: time.Hour, Progress: func(Progress) {},
		OnCrash: func(Outcome) {}, OnStage: func(r Result) error { return r.Save(saved) },
	}
}

func always(Recipe, time.Duration) bool { return true }

func TestARecipeThatNeverCrashesGivesWayToAnEarlierOne(t *testing.T) {
	_, saved := storedCrash(t, "bug", "getpid()\ngettid()\ngetuid()")
	job, stage := jobFor(t, saved), ""
	job.Progress = func(p Progress) { stage = p.Stage }
	// Without gettid it crashes only by luck, which ends with the minimising.
	kernel := scripted{title: "bug", crashes: func(recipe Recipe, _ time.Duration) bool {
		return stage != "measuring" || slices.Contains(recipe.Programs[0].CallNames(), "gettid")
	}}
	result, err := Run(t.Context(), kernel, job)
	if text := saved.Read(crash.ReproFile); err != nil || result.Crashed != 5 || !strings.Contains(text, "gettid") {
		t.Errorf("%v\n%s\n%s", err, text, result.Log)
	}
}

func TestWhatCrashedOnlyOnceIsNoReproducer(t *testing.T) {
	store, saved := storedCrash(t, "bug", "getpid()")
	trials := 0
	once := scripted{title: "bug", crashes: func(Recipe, time.Duration) bool {
		trials++
		return trials == 1
	}}
	result, err := Run(t.Context(), once, jobFor(t, saved))
	if err != nil || result.Programs != nil || result.SaveFailure(saved) != nil {
		t.Fatalf("%v\n%s", err, result.Text())
	}
	saved, _ = store.Get(saved.ID)
	if saved.Reproduced || saved.Read(crash.DraftFile) != "" || saved.Read("repro0") == "" {
		t.Errorf("%+v", saved)
	}
}

func TestASearchCarriesOnFromEachStage(t *testing.T) {
	stages := []string{
		"trying the programs in flight", "minimising calls", "measuring", "confirming the C form",
		"trying without privileges",
	}
	for at := 1; at < len(stages); at++ {
		store, saved := storedCrash(t, "bug", "getpid()\ngettid()")
		kernel := scripted{title: "bug", crashes: always, inC: func() bool { return true }}
		var passed []string
		run := func(stopAt string) error {
			ctx, stop := context.WithCancel(t.Context())
			defer stop()
			job := jobFor(t, saved)
			job.TryIn = func(context.Context, string, Recipe, time.Duration) (Outcome, error) { return Outcome{}, nil }
			passed = nil
			job.Progress = func(p Progress) {
				passed = append(passed, p.Stage)
				if p.Stage == stopAt {
					stop()
				}
			}
			_, err := Run(ctx, kernel, job)
			saved, _ = store.Get(saved.ID)
			return err
		}
		if err := run(stages[at]); err == nil || saved.Settled() || saved.Reproduced != (at > 2) {
			t.Fatalf("stopped in %q: %v, %+v", stages[at], err, saved)
		}
		err := run("")
		if err != nil || !saved.Settled() || saved.Read(crash.ReproCFile) == "" ||
			saved.Unprivileged != crash.OnlyByRoot {
			t.Errorf("after %q: %v, %+v", stages[at], err, saved)
		}
		if slices.Contains(passed, stages[at-1]) || !slices.Contains(passed, stages[at]) {
			t.Errorf("after %q: %q", stages[at], passed)
		}
	}
}

func TestNothingOutlivesTheProgramThatItCameFrom(t *testing.T) {
	_, saved := storedCrash(t, "bug", "getpid()")
	const old = "gettid()\n"
	if err := saved.SetReproducer(old, [2]string{crash.ReproCFile, "old"},
		[2]string{crash.UnprivilegedFile, "yes"}); err != nil {
		t.Fatal(err)
	}
	if _, err := Run(t.Context(), scripted{title: "bug", crashes: always}, jobFor(t, saved)); err != nil {
		t.Fatal(err)
	}
	// A slower search for the old program ends only now.
	if err := saved.AddToReproducer(old, [2]string{crash.ReproCFile, "old"}); err != nil {
		t.Fatal(err)
	}
	if left := saved.Read(crash.ReproCFile) + saved.Read(crash.UnprivilegedFile); left != "" ||
		saved.Read(crash.ReproFile) == old {
		t.Errorf("%q is left", left)
	}
}

func TestOnlyAHangOutsideTheCallsIsWaitedForAfterEachTrial(t *testing.T) {
	const title = "INFO: task hung in f"
	for inCall, mostWaits := range map[bool]int{true: 0, false: 8} {
		_, saved := storedCrash(t, title, "getpid()\ngettid()")
		waits := 0
		kernel := scripted{title: title}
		kernel.crashes = func(recipe Recipe, linger time.Duration) bool {
			if linger == kernel.Patience() {
				waits++
			}
			return slices.Contains(recipe.Programs[0].CallNames(), "gettid") && (inCall || linger == kernel.Patience())
		}
		result, err := Run(t.Context(), kernel, jobFor(t, saved))
		if err != nil || result.Crashed != measuredHangs || len(result.calls()) != 1 || waits > mostWaits {
			t.Errorf("%v, %d waits\n%s", err, waits, result.Log)
		}
	}
}
