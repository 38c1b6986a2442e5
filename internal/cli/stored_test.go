package cli

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/corpus/exchange"
	"longtail/internal/crash"
	"longtail/internal/disk/disktest"
	"longtail/internal/testenv"
)

const loggedProgram = "getpid()\n# only the log has this\n"

func failOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// liveWorkdir returns a released workdir that this process has open, with one more program in its log.
func liveWorkdir(t *testing.T) string {
	workdir := t.TempDir()
	failOn(t, exec.Command("tar", "-C", workdir, "--no-same-owner", "-xf", "testdata/workdir-3.tar.gz").Run())
	store, unlock, err := corpus.OpenLocked(workdir)
	failOn(t, err)
	t.Cleanup(unlock)
	t.Cleanup(func() { store.Close() })
	_, err = store.Import([]string{loggedProgram})
	failOn(t, err)
	return workdir
}

// copyOf uses another process, because closing a file here would drop SQLite's locks on it.
func copyOf(t *testing.T, workdir string) string {
	dir := t.TempDir()
	failOn(t, exec.Command("cp", "-r", workdir+"/.", dir).Run())
	return dir
}

// openToAll lets any user read a test's directory.
func openToAll(t *testing.T, dir string, mode fs.FileMode) string {
	failOn(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), exec.Command("chmod", "-R", "a+rX", dir).Run(),
		os.Chmod(dir, mode)))
	return dir
}

// readEverything runs each command that only reads a workdir.
func readEverything(t *testing.T, workdir string, prepare func(*process)) {
	out := openToAll(t, t.TempDir(), 0o777)
	command := func(args ...string) *process {
		p := longtail(t, args...)
		prepare(p)
		return p
	}
	crashes, _ := crash.NewStore(workdir).List()
	id := crashes[0].ID
	for _, args := range [][]string{
		{"corpus", "stats"}, {"corpus", "check"}, {"corpus", "search", "getpid"}, {"corpus", "export", out + "/all"},
		{"corpus", "distill", "--best", "1", out + "/best"}, {"calls"}, {"seed", "list"},
		{"crash", "list"}, {"crash", "list", "--losses"}, {"crash", "show", id}, {"crash", "report", id},
	} {
		command(append(args, "--workdir", workdir)...).exits(0)
	}
	if _, err := os.Stat(filepath.Join(out, "all", corpus.Hash(loggedProgram))); err != nil {
		t.Error(err)
	}
	command("repro-queue", "status", workdir).exits(0)
	command("repro-queue", "peek", workdir).exits(0)
	command("__complete", "crash", "show", "--workdir", workdir, "").exits(0, id[:8])
	// The sample's kernel is gone, which only the database can tell.
	command("cover", "--workdir", workdir).exits(1, "--kernel")

	server := command("serve", "--workdir", workdir).start()
	server.await("its address", func() bool { return strings.HasSuffix(server.stdout.String(), "\n") })
	for _, page := range []string{
		"/", "/executions", "/calls", "/crashes", "/crashes/" + id, "/corpus", "/corpus/" + corpus.Hash(loggedProgram),
		"/metrics", "/api/v1/summary", "/api/v1/history",
	} {
		if status, answer := ask(t, "GET", strings.TrimSpace(server.stdout.String())+page, nil); status != 200 {
			t.Errorf("%s: %d %.300s", page, status, answer)
		}
	}
	server.interrupt()
}

func TestCommandsThatReadChangeNothing(t *testing.T) {
	t.Parallel()
	live := liveWorkdir(t)
	asIs := func(*process) {}
	for name, run := range map[string]func(t *testing.T, killed string) (workdir string, prepare func(*process)){
		"killed": func(_ *testing.T, killed string) (string, func(*process)) { return killed, asIs },
		"closed": func(t *testing.T, killed string) (string, func(*process)) {
			store, err := corpus.Open(killed)
			failOn(t, err)
			failOn(t, store.Close())
			return killed, asIs
		},
		"a read-only mount": func(t *testing.T, killed string) (string, func(*process)) {
			failOn(t, os.Remove(filepath.Join(killed, corpus.FileName+"-shm")))
			return disktest.ReadOnly(t, killed), asIs
		},
		"another user": func(t *testing.T, killed string) (string, func(*process)) {
			return openToAll(t, killed, 0o755), asNobody(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			workdir, prepare := run(t, copyOf(t, live))
			before := disktest.Tree(t, workdir)
			readEverything(t, workdir, prepare)
			if after := disktest.Tree(t, workdir); after != before {
				t.Errorf("%s\nbecame\n%s", before, after)
			}
		})
	}
	t.Run("beside a run", func(t *testing.T) {
		before := copyOf(t, live)
		readEverything(t, live, asIs)
		if output, err := exec.Command("diff", "-r", before, live).CombinedOutput(); err != nil {
			t.Error(string(output))
		}
	})
	t.Run("another user, beside a run", func(t *testing.T) {
		readEverything(t, openToAll(t, live, 0o755), asNobody(t))
	})
}

func asNobody(t *testing.T) func(*process) {
	if os.Geteuid() != 0 {
		t.Skip("needs the right to be another user")
	}
	const nobody = 65534
	home := t.TempDir()
	binary := filepath.Join(home, "longtail")
	failOn(t, exec.Command("cp", os.Args[0], binary).Run())
	openToAll(t, home, 0o777)
	return func(p *process) {
		p.Path = binary
		p.Dir = home
		p.Env = append(p.Env, "HOME="+home)
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
}

func TestNoCommandTouchesADamagedDatabase(t *testing.T) {
	t.Parallel()
	live, seeds := liveWorkdir(t), filepath.Dir(writeFile(t, "seed", "getpid()\n"))
	for want, damage := range map[string]func(db string) error{
		"it has 0 bytes": func(db string) error { return os.Truncate(db, 0) },
		"cut short":      func(db string) error { return os.Truncate(db, 8192) },
		"is missing":     os.Remove,
	} {
		workdir := copyOf(t, live)
		failOn(t, damage(filepath.Join(workdir, corpus.FileName)))
		before := disktest.Tree(t, workdir)
		for _, args := range [][]string{
			{"corpus", "check"}, {"corpus", "stats"}, {"corpus", "export", t.TempDir()}, {"corpus", "import", seeds},
			{"serve"}, {"fuzz"}, {"fleet", "serve", "--listen", ":0"}, {"seed", "evaluate", seeds},
		} {
			longtail(t, append(args, "--workdir", workdir)...).exits(1, want, "nothing has been changed")
		}
		if after := disktest.Tree(t, workdir); after != before {
			t.Errorf("%s\nbecame\n%s", before, after)
		}
	}
}

func TestWhatACommandHasWrittenSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	d := disktest.New(t)
	workdir, seeds := filepath.Join(d.Dir, "new", "workdir"), filepath.Dir(writeFile(t, "seed", "getpid()\n"))
	for _, c := range []struct {
		args       []string
		path, want string
	}{
		{[]string{"corpus", "import", seeds, "--workdir", workdir}, "new/workdir/" + corpus.FileName, "getpid()"},
		{
			[]string{"corpus", "export", d.Dir + "/a/b", "--workdir", workdir},
			"a/b/" + corpus.Hash("getpid()\n"), "getpid()",
		},
		{
			[]string{"corpus", "export", d.Dir + "/c.db", "--workdir", workdir}, "c.db",
			string(exchange.EncodeDB([]string{"getpid()\n"})),
		},
		{[]string{"repro-queue", "sync", workdir}, "new/workdir/repro_queue.json", "entries"},
		{[]string{"fleet", "key", d.Dir + "/key"}, "key", "PRIVATE KEY"},
	} {
		longtail(t, c.args...).exits(0)
		if text, err := os.ReadFile(filepath.Join(d.AfterPowerCut(t),
			c.path)); !strings.Contains(string(text), c.want) {
			t.Error(c.args, err)
		}
	}
}

func TestWhatARunHasReportedSurvivesAPowerCut(t *testing.T) {
	t.Parallel()
	kernel, d := testenv.Kernel(t, true).Image, disktest.New(t)
	p := longtail(t, "fuzz", "--workdir", filepath.Join(d.Dir, "workdir"), "--vms", "1", "--kernel", kernel,
		"--log-level", "debug",
		"--repro-share", "0", "--enable", "openat$planted,ioctl$PLANTED*").start()
	p.awaitLog("saved a program")
	p.awaitLog("new crash")
	_ = p.Process.Kill()
	_ = p.Wait()

	after := filepath.Join(d.AfterPowerCut(t), "workdir")
	longtail(t, "corpus", "check", "--workdir", after).exits(0)
	store, err := corpus.OpenExisting(after)
	failOn(t, err)
	wanted := map[string]bool{}
	for _, line := range programLine.FindAllStringSubmatch(p.stderr.String(), -1) {
		wanted[line[2]] = line[1] == "saved"
	}
	for hash, isWanted := range wanted {
		if found, err := store.Program(hash); isWanted && found == nil {
			t.Error("lost program", hash, err)
		}
	}
	for _, line := range crashLine.FindAllStringSubmatch(p.stderr.String(), -1) {
		if saved := crashIn(after, line[1]); !strings.Contains(saved.Read("log0"), "executing program") {
			t.Error("lost crash", line[1])
		}
	}
}

func TestJSONLinesAreReadOneAtATime(t *testing.T) {
	path := writeFile(t, "drafts.jsonl", strings.Repeat("x\n", 2<<20))
	testenv.AllocatesUnder(t, 128, func() {
		_, err := evaluateFlags{drafts: repairFlags{jsonl: true}}.read([]string{path})
		if err == nil || !strings.Contains(err.Error(), "limit of 100000") {
			t.Error(err)
		}
	})
}
