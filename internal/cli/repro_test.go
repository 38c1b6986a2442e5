package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
	"longtail/internal/testenv"
)

const openPlanted = `r0 = openat$planted(AUTO, &AUTO='/dev/longtail_planted\x00', AUTO, AUTO)` + "\n"

func TestAProgramIsReducedAndAPatchIsJudged(t *testing.T) {
	t.Parallel()
	workdir, planted := t.TempDir(), testenv.Kernel(t, true).Image
	file := writeFile(t, "long.prog", "getpid()\n"+openPlanted+
		"ioctl$PLANTED_ALLOC(r0, AUTO) (rerun: 2)\nioctl$PLANTED_RESIZE(r0, AUTO, 0x10) (fail_nth: 2)\ngettid()")
	var result reproResult
	longtail(t, "repro", file, "--kernel", planted, "--workdir", workdir, "--json").exits(0,
		"minimising calls").decode(&result)
	source, _ := os.ReadFile(result.C)
	if !slices.Equal(result.Calls, []string{"openat$planted", "ioctl$PLANTED_RESIZE"}) ||
		!strings.HasSuffix(result.Text, "(fail_nth: 2)\n") ||
		result.Crashed != 5 || !strings.Contains(string(source), "PLANTED_RESIZE, 0x10);") {
		t.Fatalf("%+v\n%s", result, source)
	}
	longtail(t, "crash", "report", "resize", "--workdir", workdir).
		exits(0, "Subject: KASAN: slab-use-after-free Write in planted_resize", "Kernel: 6.", "planted.c:",
			"arm_fault(2)", "CONFIG_KASAN=y",
			"Unprivileged: not by this reproducer")

	mail := longtail(t, "crash", "report", "resize", "--workdir", workdir).exits(0, "Compiler: gcc", "nokaslr").stdout.String()
	if cache, _ := os.UserCacheDir(); strings.Contains(mail, cache) || strings.Contains(mail, "Kernel panic") ||
		strings.Count(mail, "CONFIG_") > 10 {
		t.Error(mail)
	}
	longtail(t, "crash", "report", "resize", "--workdir", workdir, "--mime").exits(0, "filename=config", "CONFIG_KCOV=3Dy")

	var trace repro.Trace
	longtail(t, "crash", "trace", "resize", "--workdir", workdir, "--accel", "tcg", "--json").exits(0).decode(&trace)
	if len(trace.Calls) != 2 || *trace.Calls[0].Result != 3 || !strings.HasPrefix(trace.Calls[1].Text, "ioctl$PLANTED_RESIZE(3, ") ||
		trace.Calls[1].State != "crashed" || !slices.Contains(trace.Calls[1].Functions, "planted_resize") ||
		slices.Contains(trace.Calls[1].Functions, "panic") {
		t.Errorf("%+v", trace)
	}

	// The crash remembers its kernel, and a file does not.
	longtail(t, "repro", "resize", "--workdir", workdir).exits(1, "crashes: it showed in run 1")
	longtail(t, "repro", "resize", "--workdir", workdir, "--sandbox", "setuid").exits(125, "--sandbox setuid", "EACCES")
	longtail(t, "repro", filepath.Join(result.Dir, crash.ReproFile), "--runs", "1").
		exits(125, "openat$planted failed with ENOENT", "too few runs")
	longtail(t, "repro", "resize", "--workdir", workdir, "--kernel", file).exits(125,
		"not an x86-64 or arm64 Linux kernel")
}

func TestABugIsFoundAndReproducedOnARM64(t *testing.T) {
	workdir, image := t.TempDir(), testenv.OtherKernel(t, kernel.Options{Arch: "arm64", PlantedBugs: true}).Image
	longtail(t, "fuzz", "--kernel", image, "--arch", "amd64").exits(2, "is a kernel for arm64")
	longtail(t, "fuzz", "--kernel", image, "--workdir", workdir, "--vms", "1", "--repro-share", "0",
		"--max-execs", "500",
		"--enable", "openat$planted,ioctl$PLANTED_LABEL").exits(0, "slab-out-of-bounds Write in planted_label")
	var result reproResult
	longtail(t, "repro", "planted_label", "--workdir", workdir, "--json").exits(0).decode(&result)
	if len(result.Calls) != 2 || result.C == "" {
		t.Errorf("%+v", result)
	}
}

const plantedKey = "ioctl$PLANTED_KEY(r0, AUTO, &AUTO={0, 0, 0x7a3f19c4d2e8b605})\n"

func TestAGuestOutlivesAnIgnoredReport(t *testing.T) {
	t.Parallel()
	config := writeConfig(t, object{
		"workdir": t.TempDir(), "ignores": []string{"WARNING: .* planted_key"},
		"vm": object{"kernel": testenv.Kernel(t, true).Image},
	})
	file := writeFile(t, "two.prog", openPlanted+plantedKey+"ioctl$PLANTED_RESIZE(r0, AUTO, 0x10) (fail_nth: 2)")
	var result reproResult
	longtail(t, "repro", file, "--config", config, "--json").exits(0).decode(&result)
	if !strings.HasSuffix(result.Title, "planted_resize") || len(result.Calls) != 2 {
		t.Errorf("%+v", result)
	}
}

func TestAWorkerReproducesABugThatNeedsTwoPrograms(t *testing.T) {
	t.Parallel()
	const title = "kernel BUG in lkdtm_BUG"
	// No reset removes a link from /dev.
	trap := writeFile(t, "trap.txt",
		`symlink$trap(old ptr[in, string["/sys/kernel/debug/provoke-crash/DIRECT"]], new ptr[in, string["/dev/trap"]])
openat$trap(dir const[0], path ptr[in, string["/dev/trap"]], flags const[1], mode const[0]) fd`)
	first := `symlink$trap(&AUTO='/sys/kernel/debug/provoke-crash/DIRECT\x00', &AUTO='/dev/trap\x00')` + "\ngetpid()"
	second := `r0 = openat$trap(0, &AUTO='/dev/trap\x00', 1, 0)` + "\nwrite(r0, &AUTO='BUG', AUTO)"
	var log string
	for _, text := range []string{"getpid()", first, "gettid()", "getuid()", second} {
		log += "executing program 0:\n" + text + "\n"
	}
	workdir := t.TempDir()
	saved, _ := crash.NewStore(workdir).Add(&crash.Report{Title: title}, log, 0)
	config := writeFile(t, "cfg",
		fmt.Sprintf(`{"workdir": %q, "procs": 1, "vm": {"kernel": %q}}`, workdir, testenv.Kernel(t, false).Image))
	var batch batchReport
	longtail(t, "repro-worker", "run-batch", config, "w", "--accel", "tcg", "--descriptions", "builtin,"+trap).exits(0,
		"bisecting the history").decode(&batch)
	if text := saved.Read(crash.ReproFile); batch.Reproduced != 1 || !batch.Drained || strings.Contains(text, "get") ||
		!strings.Contains(text, "symlink") || saved.Read(crash.ReproCFile) == "" {
		t.Errorf("%+v\n%s", batch, text)
	}
	longtail(t, "repro-queue", "status", workdir).exits(0, `"succeeded_entries": 1`)
	longtail(t, "repro-worker", "run-once", config, "w").exits(0, `"claimed": false`)
}

func TestAReproductionSurvivesAKill(t *testing.T) {
	t.Parallel()
	workdir := t.TempDir()
	args := []string{
		"fuzz", "--workdir", workdir, "--vms", "1", "--kernel", testenv.Kernel(t, true).Image, "--enable",
		"openat$planted,ioctl$PLANTED_KEY",
	}
	p := longtail(t, args...).start()
	p.awaitLog("minimising calls")
	_ = p.Process.Kill()
	p.exits(-1)
	if c, err := queue.Of(workdir).Read(); err != nil || len(c.Entries) != 1 || c.Entries[0].Owner == "" ||
		c.Entries[0].Attempts != 0 {
		t.Fatalf("%v %+v", err, c)
	}

	// A C form from some earlier program must go, and a run that ends while it tries its own keeps the new program.
	saved, err := crash.NewStore(workdir).Find("planted_key")
	if err != nil || saved.Write([2]string{crash.ReproCFile, "stale"}) != nil {
		t.Fatal(err)
	}
	p = longtail(t, args...).start()
	p.awaitLog("confirming the C form")
	_ = p.Process.Kill()
	p.exits(-1, "trying the saved draft")
	if !strings.Contains(saved.Read(crash.ReproFile), "Crashed in 5 of 5") || saved.Read(crash.ReproCFile) == "stale" {
		t.Fatalf("%s\n%s", saved.Read(crash.ReproFile), saved.Read(crash.ReproCFile))
	}

	p = longtail(t, args...).start()
	p.awaitLog("reproduced")
	_ = p.Process.Signal(os.Interrupt)
	if log := p.exits(0, "crashed=5/5 c=true").stderr.String(); strings.Contains(log, "measuring") {
		t.Error(log)
	}
	longtail(t, "crash", "show", "planted_key", "--workdir", workdir).exits(0, "planted.c:", "0x7a3f19c4d2e8b605})\n")
}

func TestReproQueueCommands(t *testing.T) {
	workdir := t.TempDir()
	saved, _ := crash.NewStore(workdir).Add(&crash.Report{Title: "bug"}, "log", 0)
	for _, step := range [][]string{
		{`"crash_entries": 1`, "sync"}, {saved.ID, "peek"}, {`"lease_owner": "a"`, "claim", "a", "60"},
		{"null", "claim", "b"},
		{`"released": false`, "release", "crash", saved.ID, "b"},
		{`"requeued": true`, "requeue", "crash", saved.ID, "a", "failed"},
		{`"backed_off_entries": 1`, "status"}, {`"recorded": true`, "attempt", "crash", saved.ID, "succeeded"},
	} {
		longtail(t, slices.Concat([]string{"repro-queue", step[1], workdir}, step[2:])...).exits(0, step[0])
	}
	longtail(t, "repro-queue", "attempt", workdir, "crash", saved.ID, "maybe").exits(2,
		"succeeded, failed or timed_out")
	longtail(t, "repro", "bug", "--workdir", workdir, "--kernel", "/absent").exits(1, "no kernel")
}
