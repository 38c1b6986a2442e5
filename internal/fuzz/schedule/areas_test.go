package schedule

import (
	"slices"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestNewCrashesRaiseAnAreasWeightUpToALimit(t *testing.T) {
	target := testenv.Builtin(t).Target
	generator, err := prog.NewGenerator(target, target.Syscalls, nil)
	if err != nil {
		t.Fatal(err)
	}
	areas, p := NewAreas(target, target.Syscalls, generator), testenv.Parse(t, target, "getpid()")
	var weights []int64
	for range 7 {
		areas.Favour(p, 0)
		weights = append(weights, areas.Of(p.Syscalls(), 0).Arm.weight.Load())
	}
	if !slices.Equal(weights, []int64{8, 16, 32, 64, 64, 64, 64}) {
		t.Error(weights)
	}
}
