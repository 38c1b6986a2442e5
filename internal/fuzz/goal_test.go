package fuzz

import (
	"slices"
	"strings"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/cover"
)

func aimAtTheLock(c *Config) {
	levels := map[uint32]*cover.Levels{uint32(c.Target.Syscall("syz_turn").ID+1) << 12: {cover.InCaller}}
	for digit := range uint32(6) {
		levels[0x400000+(digit+1)<<12] = &cover.Levels{cover.Inside}
	}
	c.Aim, c.MaxExecs = &Aim{Goals: []string{"safe.c:tumbler", "absent.c:absent"}, Nearness: cover.NewNearness(levels)}, 20000
}

func TestAnAimedRunKeepsToItsGoal(t *testing.T) {
	workdir := t.TempDir()
	var fuzzer *Fuzzer
	run := fuzzToy(t, workdir, aimAtTheLock, func(f *Fuzzer) { fuzzer = f })
	goals := fuzzer.Goals()
	if !run.seen[unlockedBlock] || !goals[0].Entered || !slices.Equal(goals[0].Calls, []string{"syz_turn"}) || goals[1].Entered || len(goals[1].Calls) > 0 {
		t.Errorf("unlocked: %v, %+v", run.seen[unlockedBlock], goals)
	}
	if !slices.ContainsFunc(stored(t, workdir, "toy"), func(r corpus.Record) bool { return slices.Contains(r.Blocks, unlockedBlock) }) {
		t.Error("no program is the witness of the open lock")
	}
	for _, record := range stored(t, workdir, "toy") {
		if !strings.Contains(record.Text, "syz_turn") {
			t.Errorf("a program far from the goal was kept:\n%s", record.Text)
		}
	}
	// Too few runs to open the lock again: only the stored programs can do it.
	if !fuzzToy(t, workdir, func(c *Config) { aimAtTheLock(c); c.Kernel, c.MaxExecs = "patched", 400 }, nil).seen[unlockedBlock] {
		t.Error("the corpus was not searched for programs that reach the goal")
	}
}
