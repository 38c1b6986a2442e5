package repro

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/executor"
	"longtail/internal/crash"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/testenv"
)

// fakeKernel crashes when a recipe's calls have some names in order.
type fakeKernel struct {
	needs     []string
	minRounds int
}

func (k fakeKernel) Try(_ context.Context, recipe Recipe, _ time.Duration) (Outcome, error) {
	left := k.needs
	for _, p := range recipe.Programs {
		for _, name := range p.CallNames() {
			if len(left) > 0 && name == left[0] {
				left = left[1:]
			}
		}
	}
	if len(left) > 0 || recipe.Rounds < k.minRounds {
		return Outcome{Calls: succeeding(recipe)}, nil
	}
	return Outcome{Report: &crash.Report{Title: "bug"}, Calls: succeeding(recipe)}, nil
}

func succeeding(recipe Recipe) Calls {
	return slices.Repeat(Calls{{Started: true, Finished: true}}, len(recipe.calls()))
}

func (fakeKernel) TryC(context.Context, string, time.Duration) (Outcome, error) {
	return Outcome{}, ErrNoC
}

func (fakeKernel) Expect(string) {}

func (fakeKernel) Patience() time.Duration { return 2 * time.Minute }

func (fakeKernel) Kernel() Kernel { return Kernel{Symbols: func() *kernel.Symbols { return nil }} }

func logOf(programs ...string) (log string) {
	for i, text := range programs {
		log += fmt.Sprintf("1s ago: executing program 0 (id=%d):\n%s\n[ 1.0] a console line\n\n", i, text)
	}
	return log
}

func TestSearch(t *testing.T) {
	const filler = "getpid()\ngettid()"
	programs := slices.Repeat([]string{filler}, 100)
	programs[17] = filler + "\ngetuid()"
	programs[99] = "getgid()\n" + filler + "\ngetegid()"
	_, history, _ := Read(testenv.Builtin(t).Target, logOf(programs...))
	for _, c := range []struct {
		kernel     fakeKernel
		mostTrials int
	}{
		{fakeKernel{[]string{"getgid", "getegid"}, 1}, 16},
		{fakeKernel{[]string{"getuid", "getegid"}, 1}, 50},
		{fakeKernel{[]string{"getegid"}, 10}, 20},
	} {
		result, err := Run(t.Context(), c.kernel, Job{
			History: history, Attempts: 1, Budget: time.Hour, Progress: func(Progress) {}, OnCrash: func(Outcome) {},
		})
		if err != nil || len(result.Programs) != 1 || !slices.Equal(result.Programs[0].CallNames(), c.kernel.needs) ||
			result.Title != "bug" ||
			(result.Rounds > 1) != (c.kernel.minRounds > 1) || result.Crashed != result.Runs ||
			result.Trials > c.mostTrials {
			t.Errorf("%v: %v, %d trials\n%s", c.kernel, err, result.Trials, result.Text())
		}
	}
	job := Job{
		Title: "another bug", History: history, Attempts: 2, Budget: time.Hour, Progress: func(Progress) {},
		OnCrash: func(Outcome) {},
	}
	if result, _ := Run(t.Context(), fakeKernel{}, job); result.Programs != nil || result.Attempts != 2 {
		t.Error("a crash of another title was taken for it")
	}
}

func TestTheLeastPrivilegeIsFound(t *testing.T) {
	_, history, _ := Read(testenv.Builtin(t).Target, "getpid()")
	for _, c := range []struct{ own, crashesIn, want string }{
		{"none", "", crash.OnlyByRoot}, {"none", "namespace", crash.InUserNamespace},
		{"none", "setuid namespace", crash.ByAnyUser},
		{"namespace", "", crash.InUserNamespace}, {"namespace", "setuid", crash.ByAnyUser},
		{"setuid", "", crash.ByAnyUser},
	} {
		job := Job{
			History: history, Attempts: 1, Budget: time.Hour, Progress: func(Progress) {}, OnCrash: func(Outcome) {},
			Sandbox: c.own,
		}
		job.TryIn = func(ctx context.Context, sandbox string, recipe Recipe, _ time.Duration) (Outcome, error) {
			if !strings.Contains(c.crashesIn, sandbox) {
				return Outcome{}, nil
			}
			return fakeKernel{}.Try(ctx, recipe, 0)
		}
		if result, _ := Run(t.Context(), fakeKernel{}, job); result.Unprivileged != c.want ||
			!strings.Contains(result.Text(), "Sandbox:"+c.own) {
			t.Errorf("%+v: %q\n%s", c, result.Unprivileged, result.Text())
		}
	}
}

func TestAReproducerKeepsItsRoundsOnlyWhileItInjectsAFault(t *testing.T) {
	plain, faulty := testenv.Parse(t, testenv.Builtin(t).Target, "getpid()"),
		testenv.Parse(t, testenv.Builtin(t).Target, "getpid() (fail_nth: 2)")
	if briefly(plain).Rounds != 1 || briefly(plain, faulty).Rounds != someRounds {
		t.Error(briefly(plain), briefly(plain, faulty))
	}
	history := History{Programs: []*prog.Prog{faulty}, InFlight: []*prog.Prog{faulty}}
	job := Job{History: history, Attempts: 1, Budget: time.Hour, Progress: func(Progress) {}, OnCrash: func(Outcome) {}}
	if result, _ := Run(t.Context(), fakeKernel{needs: []string{"getpid"}}, job); result.Rounds != 1 ||
		result.Programs[0].Text() != plain.Text() {
		t.Error(result.Text())
	}
}

func TestAReproducerReadsBack(t *testing.T) {
	target := testenv.Builtin(t).Target
	p := testenv.Parse(t, target, "getpid() (async)\n")
	for _, recipe := range []Recipe{briefly(p), {Programs: []*prog.Prog{p, p}, Rounds: 200, Parallel: true}} {
		want := Reproducer{
			Recipe: recipe, Title: "WARNING in a", Sandbox: "setuid", Crashed: 4, Runs: 5,
			Setup: Setup{"cpus": "2", "cmdline": "a=1 b"}, Assertions: []string{"BUG"},
			Stack: []Frame{{"a", "fs/a.c"}, {"b", ""}}, Results: slices.Repeat([]string{"ok"}, len(recipe.Programs)),
		}.Text()
		for _, text := range []string{want, "\ufeff" + strings.ReplaceAll(want, "\n", " \r\n\r\n")} {
			if got, _, err := Read(target, text); err != nil || got.Text() != want || !IsMeasured(text) {
				t.Errorf("%v\n%s", err, got.Text())
			}
		}
	}
	if _, _, err := Read(target, logOf("syz_unknown()")); err == nil ||
		!strings.Contains(err.Error(), "--descriptions") {
		t.Error(err)
	}
}

func TestVerifyNeedsMoreRunsOfAFlakyReproducer(t *testing.T) {
	never := fakeKernel{needs: []string{"absent"}}
	for _, c := range []struct {
		crashed, most, runs int
		verdict             string
	}{{5, 100, 4, Fixed}, {1, 100, 50, Fixed}, {1, 10, 10, Undecided}, {1, 0, 50, Fixed}, {0, 100, 5, Undecided}} {
		check := Check{Reproducer: Reproducer{Crashed: c.crashed, Runs: 5}, MostRuns: c.most}
		if v, _ := Verify(t.Context(), never, check); v.Runs != c.runs || v.Verdict != c.verdict {
			t.Errorf("%+v: %+v", c, v)
		}
	}
}

// The files are only checked by the compiler, never run.
func TestGeneratedProgramsCompileAsC(t *testing.T) {
	for name, load := range map[string]func(testing.TB) *prog.Target{
		"built in": func(tb testing.TB) *prog.Target {
			return testenv.Builtin(tb).Target
		}, "syzkaller's": testenv.SyzkallerTarget,
	} {
		t.Run(name, func(t *testing.T) {
			target := load(t)
			calls, _ := target.Reachable(slices.DeleteFunc(slices.Clone(target.Syscalls),
				func(call *prog.Syscall) bool {
					return call.Pseudo && !executor.HasPseudoCall(call.CallName)
				}))
			generator, err := prog.NewGenerator(target, calls, nil)
			if err != nil {
				t.Fatal(err)
			}
			for seed := range uint64(8) {
				rnd, recipe := rand.New(rand.NewPCG(seed, 0)), Recipe{Parallel: seed == 7}
				for range 1 + 3*seed {
					p := generator.Mutate(rnd, generator.Generate(rnd, nil, 12), prog.MutateRace, nil)
					p.Calls[0].Props.FailNth = int(seed % 2)
					recipe.Programs = append(recipe.Programs, p)
				}
				source, _ := C(`a title ??/ \`,
					recipe, COptions{seed&1 != 0, seed&2 != 0, seed&4 != 0, executor.Sandboxes[seed%3], []string{"a??/\n.ko"}})
				gcc := exec.Command("gcc", "-xc", "-", "-S", "-o", "/dev/null", "-Wall", "-Wextra", "-Werror")
				gcc.Stdin = strings.NewReader(source)
				if output, err := gcc.CombinedOutput(); err != nil {
					t.Fatalf("seed %d: %.1500s", seed, output)
				}
			}
		})
	}
}

// A helper is taken by its name, so a variable of that name would bring it in unused.
func TestEachPseudoCallCompilesAlone(t *testing.T) {
	target, seen := testenv.Builtin(t).Target, map[string]bool{}
	for _, call := range target.Syscalls {
		if !call.Pseudo || !executor.HasPseudoCall(call.CallName) || seen[call.CallName] {
			continue
		}
		seen[call.CallName] = true
		source, _ := C("", Recipe{Programs: []*prog.Prog{target.DefaultProg(call)}}, COptions{})
		gcc := exec.Command("gcc", "-xc", "-", "-S", "-o", "/dev/null", "-Wall", "-Wextra", "-Werror")
		gcc.Stdin = strings.NewReader(source)
		if output, err := gcc.CombinedOutput(); err != nil {
			t.Errorf("%s: %.500s", call.Name, output)
		}
	}
}

func TestCHasNamesAndOnlyTheHelpersThatItNeeds(t *testing.T) {
	p := testenv.Parse(t, testenv.Builtin(t).Target, "r0 = eventfd2(0x1, EFD_NONBLOCK)\nclose(r0)")
	source, _ := C("", Recipe{Programs: []*prog.Prog{p}}, COptions{})
	if !strings.Contains(source, "r0 = CALL(__NR_eventfd2, 0x1, EFD_NONBLOCK);") ||
		strings.Count(source, "\n{\n") != 4 {
		t.Error(source)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(logOf("getpid()") + "# {Threaded:true Repeat:true Procs:2}\n# Crashed in 9 of 5 runs")
	f.Fuzz(func(t *testing.T, text string) {
		if r, _, err := Read(testenv.Builtin(t).Target, text); err == nil &&
			(len(r.Programs) == 0 || r.Rounds < 1 || r.Crashed > r.Runs) {
			t.Errorf("%+v", r)
		}
	})
}

func TestProgramsLikeTheLastAreTriedBeforeTheWholeHistory(t *testing.T) {
	programs := slices.Repeat([]string{"getpid()"}, 100)
	programs[17] = "eventfd(0)\npipe(0)"
	programs[99] = "pipe2(0, 0)"
	_, history, _ := Read(testenv.Builtin(t).Target, logOf(programs...))
	result, err := Run(t.Context(), fakeKernel{[]string{"eventfd", "pipe2"}, 1}, Job{
		History: history, Attempts: 1, Budget: time.Hour, Progress: func(Progress) {}, OnCrash: func(Outcome) {},
	})
	if err != nil || len(result.calls()) != 2 || strings.Contains(result.Log, "100 programs") {
		t.Errorf("%v\n%s", err, result.Log)
	}
}
