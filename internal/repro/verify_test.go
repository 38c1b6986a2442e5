package repro

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/testenv"
)

// answering is a kernel without KCOV that never crashes, and gives each program one result.
type answering struct {
	fakeKernel
	result exec.Result
	config kernel.Config
}

func (k answering) Try(_ context.Context, recipe Recipe, _ time.Duration) (Outcome, error) {
	calls, byProgram := NewCalls(recipe)
	for _, part := range byProgram {
		part.Record(&k.result)
	}
	return Outcome{Calls: calls}, nil
}

func (k answering) Kernel() Kernel {
	known := k.fakeKernel.Kernel()
	known.Config = k.config
	known.Faults = k.config["FAILSLAB"] == "y"
	return known
}

func returning(errnos ...unix.Errno) (result exec.Result) {
	for _, errno := range errnos {
		result.Calls = append(result.Calls, exec.CallResult{Started: true, Finished: true, Errno: int(errno)})
	}
	return result
}

func cutShort(status exec.Status, result exec.Result, last exec.CallResult) exec.Result {
	result.Status = status
	result.Calls = append(result.Calls, last)
	return result
}

func TestRunsAreJudgedByTheirResults(t *testing.T) {
	const (
		open    = "r0 = openat$planted(AUTO, &AUTO='/dev/longtail_planted\\x00', AUTO, AUTO)\n"
		two     = open + "ioctl$PLANTED_PEEK(r0, AUTO)"
		three   = open + "ioctl$PLANTED_ALLOC(r0, AUTO)\nioctl$PLANTED_PEEK(r0, AUTO)"
		netlink = "r0 = socket$netlink(0x10, 0x3, 0x0)\nwrite(r0, 0x0, 0x0)"
	)
	usual := kernel.Config{"BUG": "y", "KASAN": "y", "FAILSLAB": "y", "NET": "y", "TUN": "n", "KCOV": "n"}
	for name, c := range map[string]struct {
		text     string
		result   exec.Result
		was, now kernel.Config
		// reason is "" for a run that counts.
		reason string
	}{
		"all is well":       {text: two, result: returning(0, 0)},
		"a new check":       {text: two, result: returning(0, unix.EINVAL)},
		"an earlier check":  {text: "# Results: ok ok ?\n" + three, result: returning(0, unix.EBUSY, unix.ENOENT)},
		"failed before too": {text: "# Results: ok EPERM ?\n" + three, result: returning(0, unix.EPERM, 0)},
		"blocked before too": {
			text:   "# Results: ok blocked\n" + two,
			result: cutShort(exec.Completed, returning(0), exec.CallResult{Started: true}),
		},
		"only a tool is off": {text: two, result: returning(0, 0), was: kernel.Config{"KCOV": "y"}},
		"same options":       {text: netlink, result: returning(0, 0), was: usual},

		"no device": {
			text: two, result: returning(unix.ENOENT, unix.EBADF), reason: "openat$planted failed with ENOENT",
		},
		"no right": {
			text: two, result: returning(unix.EACCES, unix.EBADF), reason: "openat$planted failed with EACCES",
		},
		"no command": {
			text: two, result: returning(0, unix.ENOTTY), reason: "ioctl$PLANTED_PEEK failed with ENOTTY",
		},
		"no family":        {text: netlink, result: returning(unix.EAFNOSUPPORT, unix.EBADF), reason: "EAFNOSUPPORT"},
		"an old failure":   {text: three, result: returning(0, unix.EINVAL, unix.ENOTTY), reason: "ENOTTY"},
		"no such request":  {text: "umask(0x0)", result: returning(unix.EINVAL), reason: "umask failed with EINVAL"},
		"a mute socket":    {text: netlink, result: returning(0, 0), reason: "the result of write does not say"},
		"a feature is off": {text: two, result: returning(0, 0), was: kernel.Config{"TUN": "y"}, reason: "CONFIG_TUN"},
		"refused": {
			text: two, result: exec.Result{Status: exec.Refused, Err: errors.New("too big")}, reason: "too big",
		},
		"killed": {
			text: two, result: cutShort(exec.Died, returning(0), exec.CallResult{}), reason: "was killed",
		},
		"timed out": {
			text: two, result: cutShort(exec.TimedOut, returning(0), exec.CallResult{Started: true}),
			reason: "timed out",
		},
		"blocked": {
			text: two, result: cutShort(exec.Completed, returning(0), exec.CallResult{Started: true}),
			reason: "blocked",
		},
		"no fault": {text: two + " (fail_nth: 2)", result: returning(0, 0), reason: "fail_nth: 2"},
		"no faults": {
			text: two + " (fail_nth: 2)", result: returning(0, 0), now: kernel.Config{"KASAN": "y"},
			reason: "CONFIG_FAILSLAB",
		},
		"no detector": {
			text: two, result: returning(0, 0), now: kernel.Config{"BUG": "y"}, reason: "lacks CONFIG_KASAN",
		},
		"no assertion": {
			text: "# Assertions: BUG LOCKDEP\n" + two, result: returning(0, 0), reason: "lacks CONFIG_LOCKDEP",
		},
		"no config": {text: two, result: returning(0, 0), now: kernel.Config{}, reason: "CONFIG_IKCONFIG"},
	} {
		r, _, err := Read(testenv.Builtin(t).Target,
			"# Title: KASAN: use-after-free Read in f\n# Crashed in 5 of 5 runs.\n"+c.text)
		if err != nil {
			t.Fatal(name, err)
		}
		if c.now == nil {
			c.now = usual
		}
		v, err := Verify(t.Context(), answering{result: c.result, config: c.now}, Check{Reproducer: r, Config: c.was})
		if err != nil || (v.Verdict == Fixed) != (c.reason == "") || !strings.Contains(v.Reason, c.reason) ||
			!v.Survived {
			t.Errorf("%s: %v, %+v", name, err, v)
		}
	}
}

func TestAWeakerSetupIsNamed(t *testing.T) {
	needed := Setup{
		"sandbox": "none", "cpus": "2", "memory": "1024", "procs": "4", "load-module": "/a.ko", "cmdline": "a=1",
	}
	racing := Reproducer{Recipe: Recipe{Parallel: true}}
	for change, want := range map[[2]string]string{
		{"cpus", "4"}: "", {"load-module", "/fixed/a.ko"}: "", {"cmdline", "b a=1"}: "", {"executor", "syz"}: "",
		{"cpus", "1"}: "--cpus 1", {"sandbox", "setuid"}: "--sandbox setuid", {"memory", "512"}: "--memory",
		{"procs", "1"}: "--procs", {"load-module", ""}: "--load-module",
		{"cmdline", ""}: "a=1", {"cmdline", "a=1 a=0"}: "a=0", {"cmdline", "a=1 maxcpus=1"}: "maxcpus",
		{"cmdline", "a=1 kasan=off"}: "kasan",
	} {
		used := needed.forHeader()
		used[change[0]] = change[1]
		if got := racing.Weakening(needed, used); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%v: %q", change, got)
		}
	}
}

func TestOptionsOfSyzkallerAreRead(t *testing.T) {
	r, err := ReadHeader(`# {"threaded":true,"repeat":true,"repeat_times":7,"procs":6,"sandbox":"namespace"}`)
	if err != nil || r.Rounds != 7 || !r.Parallel || r.Sandbox != "namespace" {
		t.Errorf("%v, %+v", err, r)
	}
}

func TestAStackEndsWhereItsWorkBegan(t *testing.T) {
	report := &crash.Report{
		Frames: []string{"inner", "foo_timer", "call_timer_fn", "bystander"},
		Text:   " foo_timer.cold+0x1/0x20 drivers/foo.c:12 [foo]\n",
	}
	for report, want := range map[*crash.Report]string{
		report: "[{foo_timer drivers/foo.c} {call_timer_fn }]", nil: "[{foo_timer }]",
	} {
		if got := fmt.Sprint(StackOf("WARNING in foo_timer", report)); got != want {
			t.Error(got)
		}
	}
}
