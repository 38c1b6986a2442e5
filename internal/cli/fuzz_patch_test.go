package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"longtail/internal/patch"
	"longtail/internal/testenv"
)

// diffOf returns the diff that a sed script makes of one of the kernel's files.
func diffOf(t *testing.T, path, script string) string {
	cmd := exec.Command("sh", "-c", `sed "$1" "$0" | diff -u --label "a/$0" --label "b/$0" "$0" -`, path, script)
	cmd.Dir = testenv.Kernel(t, false).Source
	diff, err := cmd.Output()
	if len(diff) == 0 {
		t.Fatalf("%s changes nothing in %s (%v)", script, path, err)
	}
	return string(diff)
}

func TestAPatchIsFuzzed(t *testing.T) {
	t.Parallel()
	notBuilt := diffOf(t, "fs/btrfs/ioctl.c", `s/^long btrfs_ioctl(/noinline &/`)
	// The list of groups is made one too short. The change to umask does no harm.
	file := writeFile(t, "change.diff",
		notBuilt+diffOf(t, "kernel/groups.c", `s/gid, gidsetsize)/gid, gidsetsize - !!gidsetsize)/`)+
			diffOf(t, "kernel/sys.c", `s/mask & S_IRWXUGO/mask \& 0777/`))
	fuzz := func(status int, workdir string, args ...string) (report patch.Report) {
		t.Helper()
		result := struct{ Patch *patch.Report }{&report}
		longtail(t, append([]string{"fuzz", "--workdir", workdir, "--vms", "1", "--json", "--patch"},
			args...)...).exits(status, "CONFIG_BTRFS_FS is not set").decode(&result)
		if markdown, _ := os.ReadFile(filepath.Join(workdir, "patch.md")); !strings.Contains(string(markdown),
			report.Headline()) {
			t.Errorf("patch.md:\n%s", markdown)
		}
		return report
	}
	if r := fuzz(1, t.TempDir(), writeFile(t, "other.diff", notBuilt)); r.Counts[patch.NotBuilt] != 1 {
		t.Errorf("%+v", r)
	}
	r := fuzz(3, t.TempDir(), file, "--max-crashes", "1")
	if len(r.Crashes) != 1 || r.Crashes[0].Verdict != patch.Introduced ||
		!strings.Contains(r.Crashes[0].Reproducer, "setgroups") {
		t.Errorf("%+v", r)
	}
	// A workdir that has all the titles that it can hold saves no more, and so reproduces none.
	full := t.TempDir()
	for i := range 5000 {
		if err := os.MkdirAll(filepath.Join(full, "crashes", strconv.Itoa(i)), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	r = fuzz(3, full, file, "--enable", "setgroups", "--max-crashes", "1")
	if len(r.Crashes) != 1 || r.Crashes[0].Reason != "it could not be saved" {
		t.Errorf("%+v", r)
	}
	r = fuzz(4, full, file, "--enable", "getpid", "--max-execs", "20")
	if r.Tested {
		t.Errorf("%+v", r)
	}
	r = fuzz(0, t.TempDir(), file, "--enable", "umask,getpid", "--max-execs", "200")
	if len(r.Lines) != 3 || r.Lines[1].Reason != "no program entered groups_alloc" ||
		r.Lines[2].State != patch.Reached {
		t.Errorf("%+v", r)
	}
}

func TestAimingFlagsAreChecked(t *testing.T) {
	workdir := t.TempDir()
	longtail(t, "fuzz", "--workdir", workdir, "--focus", "fs", "--feedback", "off").exits(2,
		"need the native executor, and feedback")
	longtail(t, "fuzz", "--workdir", workdir, "--module", "absent").exits(2, "--module takes the directory")
	longtail(t, "fuzz", "--workdir", workdir, "--patch", "p", "--module", ".").exits(2, "cannot go with modules")
	longtail(t, "cover", "--workdir", workdir).exits(1, "nothing has been fuzzed")
}

func TestShellCompletion(t *testing.T) {
	longtail(t, "completion", "bash").exits(0, "__start_longtail")
	longtail(t, "__complete", "fuzz", "--sandbox", "").exits(0, "setuid\n")
	longtail(t, "__complete", "fuzz", "--enable", "read,semct").exits(0, "read,semctl$SETVAL\n")
}
