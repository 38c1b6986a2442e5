package aim

import (
	"fmt"
	"testing"

	"longtail/internal/cover"
	"longtail/internal/cover/codemap"
)

func TestManyTargetsShareGoals(t *testing.T) {
	for _, c := range []struct {
		dirs, files, functions, goals int
		first                         string
	}{{1, 2, 3, 6, "d0/f0.c:fn0"}, {1, 2, 30, 2, "d0/f0.c"}, {3, 30, 1, 3, "d0"}, {30, 1, 1, 1, "."}} {
		var targets []Target
		for i := range c.dirs * c.files * c.functions {
			file := &codemap.File{Path: fmt.Sprintf("d%d/f%d.c", i%c.dirs, i/c.dirs%c.files)}
			targets = append(targets,
				Target{Function: codemap.Function{Name: fmt.Sprint("fn", i), File: file, Start: i}})
		}
		goals, members := group(append(targets, targets[0])), 0
		for _, goal := range goals {
			members += len(goal.Targets)
		}
		if len(goals) != c.goals || goals[0].Name != c.first || members != len(targets) {
			t.Errorf("%+v: %d goals from %s, with %d members", c, len(goals), goals[0].Name, members)
		}
	}
}

func TestNearnessFallsWithDistance(t *testing.T) {
	own, other, far := &codemap.File{Path: "fs/a.c"}, &codemap.File{Path: "fs/b.c"}, &codemap.File{Path: "mm/c.c"}
	code := &codemap.Map{}
	// Each symbol has two blocks. The second one calls the first, and the last calls the second.
	for i, file := range []*codemap.File{own, other, own, other, far} {
		code.Symbols = append(code.Symbols,
			codemap.Symbol{Name: fmt.Sprint("fn", i), File: file, First: int32(2 * i), End: int32(2*i + 2)})
		code.Blocks = append(code.Blocks, codemap.Block{Key: uint32(16 * i), Symbol: int32(i)},
			codemap.Block{Key: uint32(16*i + 8), Symbol: int32(i)})
	}
	code.Symbols[0].Callers, code.Symbols[1].Callers = []codemap.Call{{Block: 2, Symbol: 1}},
		[]codemap.Call{{Block: 8, Symbol: 4}}
	lines := []codemap.Line{{Number: 1, Blocks: []int32{0}}, {Number: 2, Blocks: []int32{1}}}
	a := New(code, []Target{{codemap.Function{Name: "fn0", File: own, Lines: lines}, lines[:1]}})
	for i, want := range []cover.Level{
		cover.OnLine, cover.Inside, cover.AtCall, cover.InCaller, cover.SameFile, cover.SameFile, cover.SameDirectory,
		cover.SameDirectory, cover.SecondCaller, cover.Far,
	} {
		if got := a.Nearness.Reached([]uint64{uint64(8 * i)})[0]; got != want {
			t.Errorf("block %d is at level %d, want %d", i, got, want)
		}
	}
}
