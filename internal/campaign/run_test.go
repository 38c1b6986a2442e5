package campaign

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"longtail/internal/aim"
	"longtail/internal/calls"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

func troubleConfig(t *testing.T, built *kernel.Built, cmdline ...string) guests.Config {
	guest := qemu.Config{Kernel: built.Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024, Cmdline: cmdline}
	return guests.Config{Config: guest, Procs: 2, Modules: testenv.TroubleModule(t, built)}
}

// runTask runs a task in the place of fuzzing, and returns the run's summary.
func runTask(t *testing.T, workdir string, cfg Config, task Task) *Summary {
	t.Helper()
	cfg.Target = testenv.Builtin(t).Target
	cfg.VMs = 1
	cfg.Task = task
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	var err error
	cfg.Calls, err = calls.Select(cfg.Target, calls.Patterns{Enable: []string{"openat", "write", "getpid", "pause"}})
	if err != nil {
		t.Fatal(err)
	}
	c, err := Open(t.Context(), workdir, cfg.Log)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if err := c.Run(t.Context(), cfg); err != nil {
		t.Fatal(err)
	}
	return c.Summary()
}

func runIn(ctx context.Context, t *testing.T, c *Campaign, text string) string {
	errnos, _ := fuzz.Run(ctx, c.Fuzzer(), testenv.Trusted(t, text), testenv.ErrnosOf)
	return errnos
}

func await(ctx context.Context, happened func() bool) {
	for !happened() && ctx.Err() == nil {
		time.Sleep(20 * time.Millisecond)
	}
}

func TestCoverageIsNotLost(t *testing.T) {
	guest := troubleConfig(t, testenv.Kernel(t, false))
	code, err := guest.ReadCode()
	if err != nil {
		t.Fatal(err)
	}
	targets, err := aim.Select(code, []string{"trouble_release", "trouble_warn", "trouble_work", "trouble_doze"})
	if err != nil {
		t.Fatal(err)
	}
	summary := runTask(t, t.TempDir(), Config{Guest: guest, Aim: aim.New(code, targets)},
		func(ctx context.Context, c *Campaign) error {
			traced, err := fuzz.Run(ctx, c.Fuzzer(), testenv.Trusted(t, testenv.Trouble("loop")+"getpid()"),
				func(r *exec.Result) bool {
					return r.Calls[1].Overflowed && len(r.Calls[2].Trace) > 0 && !r.Calls[2].Overflowed
				})
			if !traced {
				t.Error("a call that fills KCOV's buffer is not marked, or leaves no room for the next")
			}
			runIn(ctx, t, c, testenv.Trouble("warn"))
			runIn(ctx, t, c, testenv.Trouble("warn_later"))
			runIn(ctx, t, c, "getpid()")
			return err
		})
	for _, goal := range summary.Focus {
		if want := !strings.HasSuffix(goal.Name, "trouble_doze"); goal.Entered != want ||
			(goal.Lines.Reached > 0) != want {
			t.Errorf("%+v", goal)
		}
	}
	if len(summary.Focus) != len(targets) || summary.Overflows != 1 {
		t.Errorf("%+v", summary)
	}
}

func TestGuestsAreRenewed(t *testing.T) {
	guest := troubleConfig(t, testenv.Kernel(t, false))
	guest.Lifetime = 3 * time.Second
	summary := runTask(t, t.TempDir(), Config{Guest: guest}, func(ctx context.Context, c *Campaign) error {
		// No reset removes a file from /dev.
		const mark = `mkdir(&AUTO='/dev/mark\x00', 0)`
		await(ctx, func() bool { return runIn(ctx, t, c, mark) == "EEXIST" })
		await(ctx, func() bool { return runIn(ctx, t, c, mark) == "ok" })
		return nil
	})
	if summary.Renewals == 0 || summary.Restarts != 0 {
		t.Errorf("%d renewals, %d restarts", summary.Renewals, summary.Restarts)
	}
}

func TestNeitherARenewalNorTheEndOfARunHidesAHang(t *testing.T) {
	t.Parallel()
	guest := troubleConfig(t, testenv.Kernel(t, false))
	guest.Lifetime = 10 * time.Second
	summary := runTask(t, t.TempDir(), Config{Guest: guest, Duration: 15 * time.Second},
		func(ctx context.Context, c *Campaign) error {
			runIn(ctx, t, c, testenv.Trouble("deadlock"))
			<-ctx.Done()
			return nil
		})
	if summary.Crashes != 1 {
		t.Errorf("%d crashes", summary.Crashes)
	}
}

// ownQEMUs returns the process IDs of the guests that boot with an option.
func ownQEMUs(option string) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if cmdline, _ := os.ReadFile(path); strings.Contains(string(cmdline), option) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestOnlyACrashHoldsProgramsBack(t *testing.T) {
	option := "longtail_test=" + strconv.Itoa(os.Getpid())
	var log strings.Builder
	cfg := Config{
		Guest: troubleConfig(t, testenv.Kernel(t, false), option),
		Log:   slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	summary := runTask(t, t.TempDir(), cfg, func(ctx context.Context, c *Campaign) error {
		defer time.AfterFunc(5*time.Second, func() {
			for _, pid := range ownQEMUs(option) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}).Stop()
		runIn(ctx, t, c, testenv.Trouble("doze"))
		runIn(ctx, t, c, testenv.Trouble("warn"))
		runIn(ctx, t, c, "getpid()")
		return nil
	})
	if held := strings.Count(log.String(), "avoiding programs like"); held != 1 || summary.Crashes != 1 ||
		summary.Restarts != 2 {
		t.Errorf("%d times held back, %d crashes, %d restarts\n%s",
			held, summary.Crashes, summary.Restarts, log.String())
	}
}

func TestCrashesPastTheLimitAreCounted(t *testing.T) {
	workdir := t.TempDir()
	for i := range 5000 {
		if err := os.MkdirAll(filepath.Join(workdir, "crashes", strconv.Itoa(i)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	cfg := Config{Guest: troubleConfig(t, testenv.Kernel(t, false))}
	const title = "WARNING in trouble_warn"
	for run := 1; run <= 2; run++ {
		summary := runTask(t, workdir, cfg, func(ctx context.Context, c *Campaign) error {
			runIn(ctx, t, c, testenv.Trouble("warn"))
			runIn(ctx, t, c, "getpid()")
			if !slices.Equal(c.Titles(), []string{title}) {
				t.Error(c.Titles())
			}
			return nil
		})
		if summary.Crashes != 1 || summary.Unsaved[title] != run {
			t.Errorf("run %d: %d crashes, %v", run, summary.Crashes, summary.Unsaved)
		}
	}
}
