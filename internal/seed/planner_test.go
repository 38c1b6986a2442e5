package seed

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

const toyDescriptions = `
resource box[int32]: -1
resource vault[box]
resource gem[int32]: -1
resource dust[int32]: -1
syz_box() box
syz_vault(key int64) vault
syz_arm(v vault)
syz_take(request ptr[in, request]) gem
syz_sell(g gem)
syz_never(b box) dust
syz_sweep(d dust)
request {
	from	box
	reserved	array[int32, 3]
}
`

func toyTarget(t *testing.T) *prog.Target {
	compiled, err := syzlang.Compile([]syzlang.Source{{Name: "toy.txt", Text: toyDescriptions}}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	return compiled.Target
}

// runToy gives a gem only from a vault, which opens to a magic key and must first be armed.
func runToy(p *prog.Prog) *exec.Result {
	result, made := &exec.Result{}, map[*prog.Arg]string{}
	for _, c := range p.Calls {
		call := exec.CallResult{Started: true, Finished: true}
		source := append(c.Uses(), nil)[0]
		switch name := c.Meta.Name; {
		case name == "syz_vault":
			call.Comparisons = []prog.Comparison{{A: 0x5a17c3e9b2f04d61, B: c.Args[0].Val, Size: 8, Const: true}}
			if c.Args[0].Val != call.Comparisons[0].A {
				call.Errno = int(syscall.EINVAL)
			}
		case name == "syz_box":
		case made[source] == "":
			call.Errno = int(syscall.EBADF)
		case name == "syz_never" || name == "syz_take" && made[source] == "syz_box":
			call.Errno = int(syscall.ENOTTY)
		case name == "syz_arm":
			made[source] = "armed"
		case name == "syz_take" && made[source] != "armed":
			call.Errno = int(syscall.ENOTCONN)
		}
		call.Trace = []uint64{uint64(call.Errno)}
		if call.Errno == 0 && c.Ret != nil {
			made[c.Ret] = c.Meta.Name
		}
		result.Calls = append(result.Calls, call)
	}
	return result
}

func planUntilIdle(t *testing.T, planner *Planner, seed uint64, run func(*prog.Prog) *exec.Result) {
	for rnd := rand.New(rand.NewPCG(seed, 0)); !planner.Idle(); {
		if request := planner.Plan(rnd, nil); request != nil {
			if err := request.Prog.Validate(); err != nil {
				t.Fatal(seed, err)
			}
			result := run(request.Prog)
			planner.Observe(request.Prog, result)
			planner.Judge(request, result)
		}
	}
}

// runPouring lets only a jug be poured. A sieve's answer asks for an earlier step, and there is none.
func runPouring(p *prog.Prog) *exec.Result {
	result, jugs := &exec.Result{}, map[*prog.Arg]bool{}
	for _, c := range p.Calls {
		call := exec.CallResult{Started: true, Finished: true}
		if c.Meta.Name == "syz_jug" {
			jugs[c.Ret] = true
		} else if c.Meta.Name == "syz_pour" && !jugs[c.Args[0].Source] {
			call.Errno = int(syscall.EPIPE)
		}
		result.Calls = append(result.Calls, call)
	}
	return result
}

func TestThePlannerLooksPastTheFirstMakerThatWorks(t *testing.T) {
	const text = "resource vessel[int32]: -1\nsyz_sieve() vessel\nsyz_jug() vessel\nsyz_pour(v vessel)\n"
	compiled, err := syzlang.Compile([]syzlang.Source{{Name: "pour.txt", Text: text}}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	target := compiled.Target
	pour := target.Syscall("syz_pour")
	for persist, allowed := range map[bool]int{false: 5, true: 0} {
		const seeds = 500
		missed := 0
		for seed := range uint64(seeds) {
			generator, _ := prog.NewGenerator(target,
				[]*prog.Syscall{target.Syscall("syz_sieve"), target.Syscall("syz_jug"), pour}, nil)
			planner := NewPlanner(NewIndex(target), generator, []*prog.Syscall{pour}, false)
			if persist {
				planner.Persist()
			}
			planUntilIdle(t, planner, seed, runPouring)
			if !planner.Progress(pour).Solved {
				missed++
			}
		}
		if missed > allowed {
			t.Errorf("persist %v: the planner gave up %d times of %d", persist, missed, seeds)
		}
	}
}

func TestThePlannerFollowsErrnosDownAChain(t *testing.T) {
	target := toyTarget(t)
	calls := slices.DeleteFunc(slices.Clone(target.Syscalls), func(c *prog.Syscall) bool { return c.Attrs.Disabled })
	solved := 0
	const seeds = 20
	for seed := range uint64(seeds) {
		generator, _ := prog.NewGenerator(target, calls, nil)
		planner := NewPlanner(NewIndex(target), generator, calls, true)
		planUntilIdle(t, planner, seed, runToy)
		if planner.Progress(target.Syscall("syz_sell")).Solved {
			solved++
		}
		never, sweep := planner.Progress(target.Syscall("syz_never")), planner.Progress(target.Syscall("syz_sweep"))
		if never.Solved || !strings.Contains(never.Stuck, "supports the call") || never.Unlocks != 1 ||
			sweep.Missing != "dust" {
			t.Fatalf("seed %d: %+v, %+v", seed, never, sweep)
		}
	}
	if solved < seeds*3/4 {
		t.Errorf("the end of the chain was reached %d times of %d", solved, seeds)
	}
}

func TestSearchPrefersShortProgramsThatWorked(t *testing.T) {
	target := toyTarget(t)
	index := NewIndex(target)
	for text, succeeded := range map[string]bool{
		"syz_vault(0x0)\n": false, "syz_box()\nsyz_vault(0x1)\n": true, "syz_box()\nsyz_box()\nsyz_vault(0x2)\n": true,
	} {
		calls := target.CallsIn(text)
		index.Learn(text, calls, len(calls)-1, succeeded)
	}
	found := index.Search(target.Syscall("syz_take"), 2)
	if len(found) != 2 || found[0].Prog.Text() != "syz_box()\nsyz_vault(0x1)\n" ||
		found[0].Why != "syz_vault makes box in it" {
		t.Errorf("%+v", found)
	}
	if steps := index.stepsBefore(target.Syscall("syz_vault")); len(steps) != 1 || steps[0].Name != "syz_box" {
		t.Error(steps)
	}
}

func TestAFileIsTakenOnceItHasStoppedChanging(t *testing.T) {
	w := Watcher{Dir: t.TempDir()}
	for i, step := range []struct {
		write string
		want  int
	}{{"get", 0}, {"getpid()", 0}, {"", 1}, {"", 0}, {"getpid()\ngetuid()", 0}, {"", 1}} {
		for _, name := range []string{"a", ".a.swp", "a.tmp"} {
			if step.write != "" {
				_ = os.WriteFile(filepath.Join(w.Dir, name), []byte(step.write), 0o644)
			}
		}
		if paths, err := w.Scan(); err != nil || len(paths) != step.want {
			t.Error(i, paths, err)
		}
	}
}

func TestACallThatLacksItsResourcesIsNotTakenForAMaker(t *testing.T) {
	target := toyTarget(t)
	index := NewIndex(target)
	for _, text := range []string{"r0 = syz_never(0xffffffff)\nsyz_sweep(r0)\n", "r0 = syz_box()\nsyz_never(r0)\n"} {
		index.Add(text, target.CallsIn(text))
	}
	if makers := index.makersOf("dust"); len(makers) > 0 {
		t.Error("a call on no box makes dust:", makers[0].Name)
	}
	if makers := index.makersOf("box"); len(makers) != 1 {
		t.Error(makers)
	}
}

func TestCallsOnOneResourceShareAProgram(t *testing.T) {
	text := "resource box[int32]: -1\nsyz_box() box\n"
	for i := range 36 {
		text += fmt.Sprintf("syz_use$%d(b box)\n", i)
	}
	compiled, err := syzlang.Compile([]syzlang.Source{{Name: "toy.txt", Text: text}}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	target := compiled.Target
	generator, err := prog.NewGenerator(target, target.Syscalls, nil)
	if err != nil {
		t.Fatal(err)
	}
	goals, _ := target.Match("syz_use")
	planner, programs := NewPlanner(NewIndex(target), generator, goals, false), 0
	planUntilIdle(t, planner, 1, func(p *prog.Prog) *exec.Result {
		programs++
		return runToy(p)
	})
	if programs > 4 || slices.ContainsFunc(goals, func(call *prog.Syscall) bool { return !planner.solved(call) }) {
		t.Error(programs, "programs for", len(goals), "calls")
	}
}
