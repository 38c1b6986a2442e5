package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/testenv"
)

// guests returns the QEMU processes that p has started.
func (p *process) guests() (pids []int) {
	stats, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range stats {
		stat, _ := os.ReadFile(path)
		if fields := strings.Fields(string(stat)); len(fields) > 3 && strings.HasPrefix(fields[1], "(qemu") &&
			fields[3] == strconv.Itoa(p.Process.Pid) {
			pid, _ := strconv.Atoi(fields[0])
			pids = append(pids, pid)
		}
	}
	return pids
}

func isRunning(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func TestFuzzStopsResumesAndSurvivesKills(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	workdir := t.TempDir()
	var first, second, third campaign.Summary
	longtail(t, "fuzz", "--workdir", workdir, "--vms", "2", "--max-execs", "1000", "--json").exits(0).decode(&first)
	if first.Execs != 1000 || first.Coverage < 2000 || first.Corpus < 20 || first.CallsEnabled < 400 ||
		first.CallsSucceeded < 20 || first.Crashes != 0 {
		t.Errorf("%+v", first)
	}
	if reason := first.DisabledCalls["openat$planted"]; !strings.Contains(reason, "cannot open /dev/longtail_planted") {
		t.Error(reason)
	}
	if first.DisabledCalls["syz_mount_image$xfs"] != "the kernel has no such file system" ||
		first.DisabledCalls["syz_mount_image$ext4"] != "" {
		t.Error("the default kernel has ext4 and no XFS:", first.DisabledCalls)
	}

	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--json").start()
	p.awaitLog("fuzzing")
	longtail(t, "fuzz", "--workdir", workdir).exits(1,
		fmt.Sprintf("in use by another longtail (process %d)", p.Process.Pid))
	_ = syscall.Kill(p.guests()[0], syscall.SIGSTOP)
	p.awaitLog("no output from test machine: QEMU does not answer")
	p.await("a new guest", func() bool { return len(p.guests()) == 1 })
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0, "progress").decode(&second)
	if second.Execs != first.Execs+second.RunExecs || second.Corpus < first.Corpus ||
		second.Coverage < first.Coverage || second.Restarts != 1 {
		t.Errorf("%+v became %+v", first, second)
	}

	p = longtail(t, "fuzz", "--workdir", workdir, "--vms", "1").start()
	p.awaitLog("fuzzing")
	guest := p.guests()[0]
	_ = p.Process.Kill()
	p.exits(-1).await("QEMU to die", func() bool { return !isRunning(guest) })

	longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--max-execs", "1", "--json").exits(0).decode(&third)
	if third.Execs <= second.Execs || third.Corpus < second.Corpus || third.Crashes != 0 || third.Restarts != 1 {
		t.Errorf("%+v became %+v", second, third)
	}
	longtail(t, "crash", "list", "--losses", "--workdir", workdir).exits(0, "QEMU does not answer")
	longtail(t, "corpus", "stats", "--workdir", workdir, "--json").exits(0,
		fmt.Sprintf(`{"programs":%d}`, third.Corpus))
}

func TestFuzzFindsAndSavesAPlantedBug(t *testing.T) {
	t.Parallel()
	const title = "WARNING in planted_key"
	workdir := t.TempDir()
	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--kernel", testenv.Kernel(t, true).Image, "--enable",
		"openat$planted, ioctl$PLANTED_KEY,").start()
	p.awaitLog(title)
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0, "crashes   1", "crash list")

	var crashes []crash.Crash
	longtail(t, "crash", "list", "--workdir", workdir, "--json").exits(0).decode(&crashes)
	if len(crashes) != 1 || crashes[0].Title != title {
		t.Fatal(crashes)
	}
	log := filepath.Join(crashes[0].Dir, "log0")
	if text, _ := os.ReadFile(log); !strings.Contains(string(text), "executing program") ||
		!strings.Contains(string(text), "0x7a3f19c4d2e8b605") {
		t.Errorf("the log lacks the program:\n%s", text)
	}
	longtail(t, "crash", "show", "--workdir", workdir, crashes[0].ID[:6]).exits(0, title, "Call Trace")
	longtail(t, "crash", "parse", log).exits(0, title)
}

func TestAKernelWithoutKCOVIsFuzzedOnErrnos(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	var summary campaign.Summary
	longtail(t, "fuzz", "--workdir", t.TempDir(), "--vms", "1", "--cmdline", "debugfs=off ipv6.disable=1",
		"--max-execs", "500", "--json").
		exits(0, "only errnos guide the fuzzer").decode(&summary)
	if summary.Feedback != "errno" || summary.Corpus < 10 || summary.Coverage != 0 ||
		!strings.Contains(summary.DisabledCalls["socket$inet6_tcp"], "address family") {
		t.Errorf("%+v", summary)
	}
}

func TestAKernelThatPanicsAtBoot(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	longtail(t, "fuzz", "--workdir", t.TempDir(), "--cmdline", "rdinit=/absent").
		exits(1, "crashed while booting: kernel panic: VFS: Unable to mount root fs", "Its console said",
			"longtail kernel check")
}
