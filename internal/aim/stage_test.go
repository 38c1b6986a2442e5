package aim

import (
	"slices"
	"strings"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/seed"
)

func aimAtTheLock(c *fuzz.Config) *Stage {
	levels := map[uint32]*cover.Levels{uint32(fuzztest.EntryBlock(c.Target.Syscall("syz_turn"))): {cover.InCaller}}
	for digit := range uint32(6) {
		levels[fuzztest.FirstDigitBlock+digit<<12] = &cover.Levels{cover.Inside}
	}
	aim := &Aim{Goals: []Goal{{Name: "safe.c:tumbler"}, {Name: "absent.c:absent"}}, Nearness: cover.NewNearness(levels)}
	planner, explorer := seed.NewStage(c.Env, nil), strategy.NewExplorer(c.Env)
	stage := NewStage(aim, c.Env, Options{Sketch: planner.Sketch, Unfocused: explorer.Clock})
	c.Stages = []strategy.Stage{planner, stage, explorer}
	c.Feedback = stage
	c.NoPruning = true
	return stage
}

func TestAnAimedRunKeepsToItsGoal(t *testing.T) {
	workdir := t.TempDir()
	var stage *Stage
	kernel, _ := fuzztest.Run{
		Workdir: workdir, MaxExecs: 20000, Adjust: func(c *fuzz.Config) { stage = aimAtTheLock(c) },
	}.Do(t)
	goals := stage.Status()
	if !kernel.Seen[fuzztest.UnlockedBlock] || !goals[0].Entered ||
		!slices.Equal(goals[0].Calls, []string{"syz_turn"}) ||
		goals[1].Entered || len(goals[1].Calls) > 0 {
		t.Errorf("unlocked: %v, %+v", kernel.Seen[fuzztest.UnlockedBlock], goals)
	}
	stored := fuzztest.Stored(t, workdir)
	if !slices.ContainsFunc(stored, func(r corpus.Record) bool {
		return slices.Contains(r.Blocks, fuzztest.UnlockedBlock)
	}) {
		t.Error("no program is known to cover the open lock")
	}
	for _, record := range stored {
		if !strings.Contains(record.Text, "syz_turn") {
			t.Errorf("a program far from the goal was kept:\n%s", record.Text)
		}
	}
	// Too few runs to open the lock again: only the stored programs can do it.
	kernel, _ = fuzztest.Run{Workdir: workdir, MaxExecs: 400, Adjust: func(c *fuzz.Config) {
		aimAtTheLock(c)
		c.Kernel = "patched"
	}}.Do(t)
	if !kernel.Seen[fuzztest.UnlockedBlock] {
		t.Error("the corpus was not searched for programs that reach the goal")
	}
}
