package stats_test

import (
	"reflect"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/stats"
)

func TestErrorsAreCountedUpToTheFirstSuccess(t *testing.T) {
	target, _ := fuzztest.Compile(t, fuzztest.Descriptions)
	call := target.Syscall("syz_open")
	counters := stats.New(target,
		map[string]stats.Call{"syz_open": {Execs: 10, Errnos: map[string]int64{"EPERM": 10}}, "gone": {}}, nil)
	for _, errno := range []int{1, 2, 0, 2} {
		counters.Observe(target.DefaultProg(call),
			&exec.Result{Calls: []exec.CallResult{{Started: true, Finished: true, Errno: errno}}})
	}
	want := stats.Call{Execs: 14, Succeeded: 1, Errnos: map[string]int64{"EPERM": 11, "ENOENT": 1}}
	if got := counters.Call(call); !reflect.DeepEqual(got, want) || counters.Execs.Load() != 4 {
		t.Errorf("%+v", got)
	}
}
