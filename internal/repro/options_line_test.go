package repro

import (
	"fmt"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

func TestSyzkallersOptionsAreObeyedOrNamed(t *testing.T) {
	target := testenv.Builtin(t).Target
	for heading, want := range map[string]string{
		"# {Threaded:false Repeat:false Procs:1 Sandbox: Fault:true FaultCall:1 FaultNth:4}":   `1 false "" [0 5] []`,
		"# {Repeat:true Procs:8 Sandbox:setuid Fault:false FaultCall:-1 FaultNth:0 Leak:true}": `200 true "setuid" [0 0] []`,
		`#{"fault":true,"procs":1,"sandbox":"","close_fds":false}`:                             `1 false "" [1 0] []`,
		`# { "repeat": true, "repeat_times": 3, "fault": true, "fault_call": 1 }`:              `3 false "" [0 1] []`,
		`#{"threaded":true,"tun":true,"swap":true,"sandbox":"new","sandbox_arg":0,"later":2}`:  `1 false "" [0 0] [later sandbox swap]`,
		"2020/01/02 03:04:05 executing program 2 (fault-call:1 fault-nth:0):":                  `1 false "" [0 1] []`,
	} {
		r, _, err := Read(target, heading+"\r\ngetpid()\r\ngettid()\r\n")
		if err != nil {
			t.Fatal(heading, err)
		}
		if r.Leaks != strings.Contains(heading, "Leak:true") {
			t.Errorf("%s: leaks are %t", heading, r.Leaks)
		}
		calls := r.calls()
		faults := []int{calls[0].Props.FailNth, calls[1].Props.FailNth}
		if got := fmt.Sprintf("%d %t %q %d %s", r.Rounds, r.Parallel, r.Sandbox, faults, r.Unhonoured); got != want {
			t.Errorf("%s gives %s, want %s", heading, got, want)
		}
	}
	_, _, err := Read(target, "# {Fault:true FaultCall:3 FaultNth:0}\ngetpid()\n")
	if err == nil || !strings.Contains(err.Error(), "a fault in call 3") {
		t.Error(err)
	}
}
