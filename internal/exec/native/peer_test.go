package native

import (
	"slices"
	"testing"

	"longtail/internal/prog"
	"longtail/internal/testenv"
)

func TestNearlyAllOfSyzkallersCallsCanBeMade(t *testing.T) {
	target := testenv.SyzkallerTarget(t)
	written := slices.DeleteFunc(slices.Clone(target.Syscalls), func(c *prog.Syscall) bool {
		return c.Attrs.Automatic || c.Attrs.Disabled
	})
	supported := slices.DeleteFunc(slices.Clone(written), func(c *prog.Syscall) bool {
		return new(Executor).Unsupported(c) != ""
	})
	usable, _ := target.Reachable(supported)
	var lost []string
	for _, call := range written {
		if !slices.Contains(usable, call) {
			lost = append(lost, call.Name)
		}
	}
	t.Logf("%d of %d; not %v", len(usable), len(written), lost)
	if len(usable)*100 < len(written)*95 {
		t.Error("that is under 95%")
	}
}
