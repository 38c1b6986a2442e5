package schedule

import (
	"slices"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/testenv"
)

func TestPairsAreAvoidedFirstAndBlameFades(t *testing.T) {
	p := testenv.Parse(t, testenv.Builtin(t).Target, "pipe(0)\ngetpid()\nread(0, 0, 0)\nclose(0)")
	done := exec.CallResult{Started: true, Finished: true}
	h := Hangs{}
	for i, want := range [][]string{nil, {"pipe->read"}, {"pipe->read", "read"}} {
		h.blame(p, &exec.Result{Calls: []exec.CallResult{done, done, {Started: true}, {}}}, int64(i))
		if got := h.Avoided(10); !slices.Equal(got, want) || h.avoidsCall(p, 2, 10) != (want != nil) ||
			h.avoidsCall(p, 0, 10) {
			t.Errorf("after %d timeouts: %v", i+1, got)
		}
	}
	if got := h.Avoided(2 * blameHalfLife); got != nil {
		t.Error(got)
	}
	h.forget(10 * blameHalfLife)
	if len(h) != 0 {
		t.Error(h)
	}
}
