package guests

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/testenv"
)

// together runs subtests at once, however few the cores are: their guests mostly wait for a watchdog.
func together(t *testing.T, g troubled, tests map[string]func(*testing.T, troubled)) {
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, func(t *testing.T) { test(t, g.another(t)) }) })
	}
	running.Wait()
}

func TestALostGuestIsACrash(t *testing.T) {
	t.Parallel()
	g := startTroubled(t, troubleConfig(t, testenv.Kernel(t, false)))
	g.stopGuest()
	together(t, g, map[string]func(*testing.T, troubled){
		"the kernel corrupts the executor": func(t *testing.T, g troubled) {
			g.expectCrash(t, "executor failed: a supervisor has died: Segmentation fault", testenv.Trouble("corrupt"))
		},
		"a deadlock stops the heartbeat": func(t *testing.T, g troubled) {
			g.expectCrash(t, "INFO: task hung in ", testenv.Trouble("deadlock"))
		},
		"a task that keeps waking": func(t *testing.T, g troubled) {
			g.expectCrash(t, "INFO: task hung in trouble_doze", testenv.Trouble("doze"))
		},
		"a task that keeps waking, in C": func(t *testing.T, g troubled) {
			recipe := repro.Recipe{Programs: []*prog.Prog{testenv.Trusted(t, testenv.Trouble("doze"))}, Rounds: 1}
			source, err := repro.C("", recipe, repro.COptions{})
			outcome, tryErr := g.TryC(t.Context(), source, time.Second)
			if errors.Join(err, tryErr) != nil || outcome.Report == nil ||
				outcome.Report.Title != "INFO: task hung in trouble_doze" {
				t.Error(err, tryErr, outcome)
			}
		},
		"a spinning task holds up another": func(t *testing.T, g troubled) {
			report := g.expectCrash(t, "kernel hang in trouble_write", testenv.Trouble("queue"),
				testenv.Trouble("spin"))
			if !strings.Contains(report.Text, "trouble_spin+") || !strings.Contains(report.Text, "trouble_queue+") {
				t.Error(report.Text)
			}
		},
		"spinning tasks share a CPU": func(t *testing.T, g troubled) {
			two := strings.Replace(testenv.Trouble("churn"), "AUTO)\n", "AUTO) (async)\n", 1) +
				strings.ReplaceAll(testenv.Trouble("churn"), "r8", "r7")
			if report := g.expectCrash(t, "kernel hang in trouble_write", two, two); !strings.Contains(report.Text,
				"trouble_churn+") {
				t.Error(report.Text)
			}
		},
		"after an old line of the OOM killer": func(t *testing.T, g troubled) {
			g.expect(t, testenv.Trouble("oom_line"), "ok ok")
			g.expectCrash(t, "unexpected kernel reboot", testenv.Trouble("reset"))
			g.expect(t, testenv.Trouble("oom_line"), "ok ok")
			g.expectCrash(t, "executor failed: a supervisor has died: Segmentation fault", testenv.Trouble("corrupt"))
		},
		"the console shows every level": func(t *testing.T, g troubled) {
			g.expect(t, testenv.Trouble("chat"), "ok ok")
			g.queue.Submit(requestFor(t, testenv.Trouble("warn")))
			<-g.guest.Done()
			if console := g.stopGuest().Console; !strings.Contains(console, "trouble: at the level of") {
				t.Error(console)
			}
		},
	})
}

func TestWaitsFollowTheKernelsSettings(t *testing.T) {
	t.Parallel()
	cfg := troubleConfig(t, testenv.DebugKernel(t), "sysctl.kernel.hung_task_timeout_secs=50")
	cfg.CPUs = 2
	g := startTroubled(t, cfg)
	g.stopGuest()
	together(t, g, map[string]func(*testing.T, troubled){
		"the kernel gets to report a deadlock": func(t *testing.T, g troubled) {
			report := g.expectCrash(t, "INFO: task hung in ", testenv.Trouble("deadlock"))
			if !strings.Contains(report.Text, "blocked for more than 5") {
				t.Error(report.Text)
			}
		},
		"either CPU's stack is had without frame pointers": func(t *testing.T, g troubled) {
			const secondCPU = "sched_setaffinity(0, AUTO, &AUTO=2)\n"
			report := g.expectCrash(t, "kernel hang in trouble_write", secondCPU+testenv.Trouble("spin"))
			if !strings.Contains(report.Text, "CPU 1 stuck") || !strings.Contains(report.Text, "trouble_spin+") {
				t.Error(report.Text)
			}
		},
	})
}

func TestADeadlockThatNoWatchdogSeesIsACrash(t *testing.T) {
	t.Parallel()
	g := startTroubled(t, troubleConfig(t, testenv.DebugKernel(t), "sysctl.kernel.hung_task_timeout_secs=0"))
	g.expectCrash(t, "no output from test machine", testenv.Trouble("deadlock"))
}

func TestASilentHangHasAStackWithTheORCUnwinder(t *testing.T) {
	t.Parallel()
	g := startTroubled(t, troubleConfig(t, testenv.DebugKernel(t)))
	if report := g.expectCrash(t, "kernel hang in trouble_write",
		testenv.Trouble("deafen")); !strings.Contains(report.Text, "trouble_deafen+") {
		t.Error(report.Text)
	}
}
