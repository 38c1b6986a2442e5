package cli

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/campaign"
	"longtail/internal/testenv"
)

func TestSmokeSuitePassesEverySubset(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	var suite struct{ Runs []smokeSummary }
	longtail(t, "smoke-suite", "--workdir", t.TempDir(), "--json").exits(0).decode(&suite)
	for _, run := range suite.Runs {
		if run.Execs != 32 || run.CallsSucceeded == 0 || run.Artifacts != 0 ||
			filepath.Base(run.Workdir) != run.Descriptions {
			t.Errorf("%+v", run)
		}
	}
	if len(suite.Runs) != 19 {
		t.Errorf("%d runs", len(suite.Runs))
	}
}

func TestSmokeWithARustConfigAndABundle(t *testing.T) {
	t.Parallel()
	workdir := t.TempDir()
	bundle := writeFile(t, "core.json",
		longtail(t, "desc", "bundle", "--descriptions", "core").exits(0).stdout.String())
	config := object{
		"workdir": workdir, "image": "/no/image", "sshkey": "/no/key", "executor": "/no/executor",
		"target_bundle": bundle, "cover": true, "colour": 1,
	}
	longtail(t, "smoke", writeConfig(t, config)).exits(1,
		"- executor: /no/executor\n  - image: /no/image\n  - sshkey: /no/key", "colour")
	longtail(t, "smoke", "0").exits(1, "greater than 0")

	config["vm"] = object{"kernel": testenv.Kernel(t, false).Image, "cpu": 1}
	stale := filepath.Join(workdir, "smoke", "bundle"+notInSlug.ReplaceAllString(strings.ToLower(bundle), "-"), "stale")
	if err := os.MkdirAll(stale, 0o755); err != nil {
		t.Fatal(err)
	}
	out := longtail(t, "smoke", writeConfig(t, config), "50", "--executor", "native").exits(0,
		"executor, image").stdout.String()
	line, rest, _ := strings.Cut(out, "\n")
	var run smokeSummary
	if err := json.Unmarshal([]byte(rest), &run); err != nil ||
		!strings.HasPrefix(line, "Starting smoke run: max_execs=50") ||
		run.CallsEnabled != 41 || run.Execs != 50 || run.Workdir != filepath.Dir(stale) || exists(stale) {
		t.Error(err, out)
	}
}

func TestTargetSummary(t *testing.T) {
	var s targetSummary
	file := writeFile(t, "a.txt",
		"resource a[4] = -1\nresource b[a]\nopen(filename) a (no_generate)\nclose(a) int\nread(b)\ngetpid() int\nsync() (disabled)\n")
	longtail(t, "target-summary", file, "1").exits(0).decode(&s)
	if s.Total != 5 || s.Enabled != 3 || s.Generatable != 1 || s.NotGeneratable != 2 || s.Disabled != 1 ||
		s.ResourceKinds != 2 ||
		len(s.EnabledSample) != 1 || s.UnavailableSample[0] != (callReason{"read", "no enabled call makes b"}) {
		t.Errorf("%+v", s)
	}
	longtail(t, "target-summary").exits(0, `"source": "builtin:linux/amd64-minimal"`)
	longtail(t, "target-summary", "sokcet").exits(1, "the built-in subsets are")
}

func TestImportKeepsWhatDoesNotParse(t *testing.T) {
	t.Parallel()
	source, workdir, again := filepath.Dir(writeFile(t, "good", "getpid()\n")), t.TempDir(), t.TempDir()
	if err := os.WriteFile(filepath.Join(source, "odd"), []byte("frobnicate()\n"), 0o444); err != nil {
		t.Fatal(err)
	}
	longtail(t, "corpus", "import", source, "--workdir", workdir).exits(0, "2 programs, 2 of them new",
		`odd: 1:1: unknown call "frobnicate"`)
	db := filepath.Join(t.TempDir(), "corpus.db")
	longtail(t, "corpus", "export", db, "--workdir", workdir).exits(0, "2 programs")
	longtail(t, "corpus", "export", db, "--workdir", workdir).exits(1, "exists")
	longtail(t, "corpus", "import", db, "--workdir", workdir, "--json").exits(0, `"programs":2,"new":0`)
	data, _ := os.ReadFile(db)
	longtail(t, "corpus", "import", writeFile(t, "cut.db", string(data[:len(data)-3])), "--workdir", again).exits(1,
		"1 programs", "record 2 is damaged: it is cut short")

	testenv.Kernel(t, false)
	var s campaign.Summary
	longtail(t, "fuzz", "--workdir", filepath.Dir(db), "--vms", "1", "--enable", "getpid", "--max-execs", "2000",
		"--json").exits(0, "imported syzkaller's corpus.db").decode(&s)
	if after, _ := os.ReadFile(db); s.Unusable != 1 || s.CallsCovered != 1 || string(after) != string(data) {
		t.Errorf("%+v", s)
	}
}

func TestCorpusDBAgreesWithSyzkallersTool(t *testing.T) {
	checkout, dir := testenv.SyzkallerDir(t), t.TempDir()
	tool := func(args ...string) {
		if output, err := exec.Command(filepath.Join(checkout, "bin", "syz-db"), args...).CombinedOutput(); err != nil {
			t.Fatal(err, string(output))
		}
	}
	tool("-os=", "-arch=", "pack", filepath.Join(checkout, "sys", "linux", "test"), dir+"/theirs.db")
	var imported importResult
	longtail(t, "corpus", "import", dir+"/theirs.db", "--workdir", dir+"/w", "--descriptions", checkout,
		"--json").exits(0).decode(&imported)
	longtail(t, "corpus", "export", dir+"/ours.db", "--workdir", dir+"/w").exits(0)
	tool("unpack", dir+"/theirs.db", dir+"/theirs")
	tool("unpack", dir+"/ours.db", dir+"/ours")
	if output, err := exec.Command("diff", "-r", dir+"/theirs", dir+"/ours").CombinedOutput(); err != nil ||
		imported.Programs < 800 {
		t.Errorf("%d programs: %.500s", imported.Programs, output)
	}
}

func TestTimeoutsAreSavedAndAvoided(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	// Filling 12 MiB a thousand times takes far longer than a program may.
	descriptions := writeFile(t, "slow.txt",
		"const MANY = 1000\nresource fd[4] = -1\ntype piece {\n base vma[3072]\n size len[base]\n}\n"+
			"openat(const[0], string[\"/dev/urandom\"], const[0], const[0]) fd\nreadv(fd fd, pieces ptr[in; array[piece; MANY]], count len[pieces]) int\ngetpid() int\n")
	workdir := t.TempDir()
	p := longtail(t, "fuzz", "--workdir", workdir, "--vms", "1", "--procs", "1", "--descriptions", descriptions).start()
	p.await("readv to be avoided", func() bool {
		calls := longtail(t, "calls", "--workdir", workdir).start()
		return calls.Wait() == nil && strings.Contains(calls.stdout.String(), "keeps timing out")
	})
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0)
	var states []campaign.CallState
	longtail(t, "calls", "--workdir", workdir, "--json").exits(0).decode(&states)
	for _, call := range states {
		if (call.State == "avoided") != (call.Name == "readv") {
			t.Errorf("%+v", call)
		}
	}
	dirs, _ := filepath.Glob(filepath.Join(workdir, "timeouts", "executor_reported_hang_*"))
	for name, want := range map[string]string{
		"program": "readv(", "first_shape": "openat->", "profile": "openat->readv", "log": "readv: never returned",
		"metadata.json": `"occurrences"`,
	} {
		if text, _ := os.ReadFile(filepath.Join(dirs[0], name)); !strings.Contains(string(text), want) {
			t.Errorf("%s holds %.300s", name, text)
		}
	}
}
