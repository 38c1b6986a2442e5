package schedule

import (
	"slices"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestNewCrashesRaiseAnAreasWeightAndRepeatsLowerIt(t *testing.T) {
	target := testenv.Builtin(t).Target
	generator, err := prog.NewGenerator(target, target.Syscalls, nil)
	if err != nil {
		t.Fatal(err)
	}
	areas, p := NewAreas(target, target.Syscalls, generator), testenv.Parse(t, target, "getpid()")
	var weights []int64
	for _, isNew := range []bool{true, true, true, false, false, false, false, false, false} {
		areas.NoteCrash(p, 0, isNew)
		weights = append(weights, areas.Of(p.Syscalls(), 0).Arm.weight.Load())
	}
	if !slices.Equal(weights, []int64{2, 4, 8, 6, 4, 3, 2, 1, 1}) {
		t.Error(weights)
	}
}
