package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/testenv"
)

// descendants finds the live processes that have inherited a variable.
func descendants(variable string) (paths []string) {
	all, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, path := range all {
		if environment, _ := os.ReadFile(path); bytes.Contains(environment, []byte(variable)) {
			paths = append(paths, path)
		}
	}
	return paths
}

var (
	programLine = regexp.MustCompile(`(saved|replacing|narrowing) a program hash=(\w{40})(?: edges="?\[([\d ]*))?`)
	crashLine   = regexp.MustCompile(`(?:new|known) crash title="([^"]+)"`)
)

func TestDrillKillsLoseNothing(t *testing.T) {
	t.Parallel()
	kills, kernel := 4, testenv.Kernel(t, true).Image
	if isDrill() {
		kills = 50
	}
	workdir, scratch, rnd := t.TempDir(), t.TempDir(), rand.New(rand.NewPCG(1, 0))
	start := func(args ...string) *process {
		p := longtail(t, append([]string{"fuzz", "--workdir", workdir, "--vms", "1", "--kernel", kernel, "--log-level",
			"debug", "--repro-share", "10",
			"--enable", "openat$planted,ioctl$PLANTED*,socket$unix*,bind$unix,sendmsg$unix*,sem*,mq_*,epoll*," +
				seedingCalls}, args...)...)
		p.Env = append(p.Env, "TMPDIR="+scratch)
		return p.start()
	}
	pause := func(seconds float64) { time.Sleep(time.Duration(rnd.Float64() * seconds * float64(time.Second))) }
	programs, showings, edges := map[string]bool{}, map[string]int{}, map[uint32]bool{}
	var ofQEMU, ofLongtail int
	for ofQEMU+ofLongtail < kills {
		p := start()
		// The kills begin once there is something to lose. After that, one run in five is hit while it starts.
		if len(programs) == 0 {
			p.awaitLog("saved a program")
		} else if ofLongtail%5 != 4 {
			p.awaitLog("fuzzing")
		}
		pause(6)
		if guests := p.guests(); len(guests) > 0 && ofQEMU+ofLongtail+1 < kills &&
			syscall.Kill(guests[0], syscall.SIGKILL) == nil {
			ofQEMU++
		}
		pause(4)
		_ = p.Process.Kill()
		// A run whose first guest is killed ends by itself.
		_ = p.Wait()
		if p.ProcessState.ExitCode() == -1 {
			ofLongtail++
		} else if strings.Contains(p.stderr.String(), "INF fuzzing") {
			t.Fatal(p.stderr.String())
		}

		p.await("its processes to end", func() bool { return len(descendants("TMPDIR="+scratch)) == 0 })
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Fatal("left behind:", left)
		}
		longtail(t, "corpus", "check", "--workdir", workdir).exits(0)
		for _, line := range programLine.FindAllStringSubmatch(p.stderr.String(), -1) {
			programs[line[2]] = line[1] == "saved"
			for word := range strings.FieldsSeq(line[3]) {
				edge, _ := strconv.ParseUint(word, 10, 32)
				delete(edges, uint32(edge))
			}
		}
		missing := maps.Clone(programs)
		texts, _ := readStore(workdir, (*corpus.Store).Texts)
		for _, text := range texts {
			delete(missing, corpus.Hash(text))
		}
		maps.DeleteFunc(missing, func(_ string, wanted bool) bool { return !wanted })
		if len(missing) > 0 {
			t.Fatal("lost programs:", missing)
		}
		// A program that has been replaced has left its edges to another.
		now := edgesIn(t, workdir)
		if len(edges) > 0 && !holdsAll(now, edges) {
			t.Fatal("lost edges")
		}
		edges = now
		for _, line := range crashLine.FindAllStringSubmatch(p.stderr.String(), -1) {
			showings[line[1]]++
		}
		for title, count := range showings {
			if saved := crashIn(workdir, title); saved.Count < count ||
				!strings.Contains(saved.Read("log0"), "executing program") {
				t.Fatalf("%s was reported %d times: %+v", title, count, saved)
			}
		}
	}
	start("--max-execs", "1", "--repro-share", "0").exits(0)
	for _, pattern := range []string{".*", "*/*/.*"} {
		if left, _ := filepath.Glob(filepath.Join(workdir, pattern)); len(left) > 0 {
			t.Error("left behind:", left)
		}
	}
	t.Logf("%d kills of longtail and %d of QEMU; %d programs, %d edges, crashes %v",
		ofLongtail, ofQEMU, len(programs), len(edges), showings)
	if len(programs) == 0 {
		t.Error("nothing was saved")
	}
}

// smallDisk returns a file system of its own, and a function that fills it to the last byte or frees it again.
func smallDisk(t *testing.T) (dir string, fill func(bool)) {
	dir = t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=128m"); err != nil {
		t.Skip("needs the right to mount a tmpfs:", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir, func(full bool) {
		if filler := filepath.Join(dir, "filler"); full {
			_ = os.WriteFile(filler, make([]byte, 128<<20), 0o644)
		} else if err := os.Remove(filler); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFullDiskPausesAMachineAndItsServer(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	dir, fill := smallDisk(t)
	center, workdir := filepath.Join(dir, "server"), filepath.Join(dir, "machine")
	server := longtail(t, "fleet", "serve", "--listen", ":0", "--workdir", center, "--json").start()
	p := longtail(t, "fuzz", "--fleet", server.awaitFleet().Address, "--workdir", workdir, "--vms", "1", "--enable",
		seedingCalls+",sem*,epoll*", "--json").start()
	url := p.awaitURL()
	p.await("a corpus", func() bool { return len(findingsIn(t, center)) > 0 })
	fill(true)
	p.awaitLog("paused: the disk is full")
	server.awaitLog("paused: the disk is full")
	var paused campaign.Summary
	p.await("the guest to run dry", func() bool {
		before := paused.Execs
		time.Sleep(time.Second)
		_, answer := ask(t, "GET", url+"/api/v1/summary", nil)
		return json.Unmarshal([]byte(answer), &paused) == nil && paused.Paused && paused.Execs == before
	})
	fill(false)
	p.awaitLog("resumed")
	p.await("more programs", func() bool { s := statusOf(t, workdir); return !s.Paused && s.Corpus > paused.Corpus })
	want := edgesIn(t, workdir)
	server.await("the server to catch up", func() bool { return holdsAll(edgesIn(t, center), want) })
	var summary campaign.Summary
	p.interrupt().decode(&summary)
	// Fuzzing may find a bug, but a pause must not cost a guest.
	lost, _ := crash.NewLossStore(workdir).List()
	crashes, _ := crash.NewStore(workdir).List()
	isReported := func(c crash.Crash) bool { return crash.Parse(c.Read("log0")) != nil }
	if lost = append(lost, slices.DeleteFunc(crashes, isReported)...); len(lost) > 0 {
		t.Errorf("%+v", lost)
	}
	if summary.CorpusEdges != len(edgesIn(t, workdir)) {
		t.Errorf("%+v", summary)
	}
	server.interrupt()
	longtail(t, "corpus", "check", "--workdir", workdir).exits(0)
}

// Each archive is a workdir as a release wrote it, less the paths of its machine. None is ever changed.
func TestTheWorkdirOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/workdir-*.tar.gz")
	if len(archives) == 0 {
		t.Fatal("no workdirs")
	}
	for _, archive := range archives {
		workdir := t.TempDir()
		if output, err := exec.Command("tar",
			"-C", workdir, "--no-same-owner", "-xf", archive).CombinedOutput(); err != nil {
			t.Fatal(err, string(output))
		}
		// The run's own summary lies beside it.
		var then, now campaign.Summary
		if text, _ := os.ReadFile(filepath.Join(workdir, "summary.json")); json.Unmarshal(text, &then) != nil ||
			then.Reproduced == 0 {
			t.Fatal(string(text))
		}
		longtail(t, "corpus", "check", "--workdir", workdir).exits(0, fmt.Sprintf("with %d programs", then.Corpus))
		if status := statusOf(t, workdir); len(edgesIn(t, workdir)) != then.CorpusEdges ||
			status.Execs != then.Execs || status.Coverage != then.Coverage {
			t.Errorf("%+v", status)
		}
		var crashes []crash.Crash
		longtail(t, "crash", "list", "--workdir", workdir, "--json").exits(0).decode(&crashes)
		if len(crashes) != then.Crashes {
			t.Fatal(crashes)
		}
		longtail(t, "crash", "report", crashes[0].ID, "--workdir", workdir).exits(0, "Subject: "+crashes[0].Title,
			"int main(")
		longtail(t, "prog", "check", "--strict", crashes[0].Path(crash.ReproFile)).exits(0)
		longtail(t, "repro-queue", "status", workdir).exits(0, `"succeeded_entries": 1`)
		longtail(t, "seed", "list", "--workdir", workdir).exits(0, "invalid")
		longtail(t, "fuzz", "--workdir", workdir, "--kernel", testenv.Kernel(t, true).Image, "--vms", "1",
			"--max-execs", "1", "--json").exits(0).decode(&now)
		if now.Execs != then.Execs+1 || now.Corpus < then.Corpus || now.Unusable != 0 || now.Crashes < then.Crashes {
			t.Errorf("%+v became %+v", then, now)
		}
	}
}
