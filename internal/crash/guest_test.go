package crash_test

import (
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/crash"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

var update = flag.Bool("update", false, "write the log of each kind in testdata anew")

// provoke returns what comes of one of LKDTM's crash types.
func provoke(t *testing.T, runner *guests.Runner, kind string, linger time.Duration) repro.Outcome {
	return provokeOn(t, runner, "amd64", kind, linger)
}

func provokeOn(t *testing.T, runner *guests.Runner, arch, kind string, linger time.Duration) repro.Outcome {
	text := fmt.Sprintf(
		"r0 = openat(0, &AUTO='/sys/kernel/debug/provoke-crash/DIRECT\\x00', 1, 0)\nwrite(r0, &AUTO='%s', AUTO)",
		strings.ToUpper(kind))
	p, err := testenv.BuiltinFor(t, arch).Target.Parse(text, prog.Trusted)
	if err != nil {
		t.Fatal(err)
	}
	outcome, err := runner.Try(t.Context(), repro.Recipe{Programs: []*prog.Prog{p}, Rounds: 1}, linger)
	if err != nil || outcome.Report == nil {
		t.Errorf("%s: no crash: %v", kind, err)
		outcome.Report = &crash.Report{}
	}
	return outcome
}

func start(t *testing.T, image string) *guests.Runner {
	cfg := guests.Config{
		Config: qemu.Config{
			Arch: kernel.ArchOf(image), Kernel: image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024,
		}, Procs: 1,
	}
	runner, err := guests.NewRunner(t.Context(), cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { runner.Close() })
	return runner
}

func TestARM64GivesTheSameTitles(t *testing.T) {
	runner := start(t, testenv.OtherKernel(t, kernel.Options{Arch: "arm64", PlantedBugs: true}).Image)
	for _, kind := range strings.Fields("bug warning exception read_after_free write_ro corrupt_list_add panic") {
		stored, _ := os.ReadFile("testdata/" + kind + ".log")
		if got, want := provokeOn(t, runner, "arm64", kind, 2*time.Second).Report,
			crash.Parse(string(stored)); want == nil || got.Title != want.Title {
			t.Errorf("%s: %q, and not %+v", kind, got.Title, want)
		}
	}
	report := provokeOn(t, runner, "arm64", "hardlockup", time.Second).Report
	if report.Title != "kernel hang in full_proxy_write" || !strings.Contains(report.Text, "PSTATE=") {
		t.Errorf("%+v", report)
	}
}

func TestAnotherBootGivesTheSameTitles(t *testing.T) {
	runner := start(t, testenv.Kernel(t, false).Image)
	paths, _ := filepath.Glob("testdata/*.log")
	for _, path := range paths {
		kind := strings.TrimSuffix(filepath.Base(path), ".log")
		// Watchdogs take half a minute, KFENCE needs a boot of its own, and a stack overflows into anything.
		if slices.Contains([]string{"boot", "kfence_read_after_free", "exhaust_stack"}, kind) ||
			!*update && slices.Contains([]string{"hung_task", "softlockup"}, kind) {
			continue
		}
		t.Run(kind, func(t *testing.T) {
			linger := 2 * time.Second
			if kind == "hung_task" {
				linger = time.Minute
			}
			outcome := provoke(t, runner, kind, linger)
			if _, console, _ := strings.Cut(outcome.Log, "test programs):\n\n"); *update {
				_ = os.WriteFile(path, []byte(console), 0o644)
			}
			stored, _ := os.ReadFile(path)
			if want := crash.Parse(string(stored)); want == nil || outcome.Report.Title != want.Title {
				t.Errorf("%q, and not %+v", outcome.Report.Title, want)
			}
		})
	}

	t.Run("a report gets its lines and maintainers", func(t *testing.T) {
		report := provoke(t, runner, "read_after_free", time.Second).Report
		symbols, err := kernel.ReadSymbols(testenv.Kernel(t, false).Image, "")
		if err == nil {
			err = report.Symbolize(t.Context(), symbols)
		}
		if err != nil || report.GuiltyFile != "drivers/misc/lkdtm/heap.c" ||
			!slices.Contains(report.Maintainers, "linux-kernel@vger.kernel.org") ||
			!strings.Contains(report.Text, " [inline]\n") || !strings.Contains(report.Text, " fs/read_write.c:") {
			t.Errorf("%v %+v", err, report)
		}
	})
	t.Run("a silent hang is examined through QEMU", func(t *testing.T) {
		report := provoke(t, runner, "hardlockup", time.Second).Report
		if report.Title != "kernel hang in full_proxy_write" || !slices.Contains(report.Frames, "lkdtm_HARDLOCKUP") ||
			!strings.Contains(report.Text, "RIP=") {
			t.Errorf("%+v", report)
		}
	})
}
