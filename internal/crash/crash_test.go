package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// The logs are those of the default kernel, crashed through LKDTM.
var titles = map[string]string{
	"bug":                    "kernel BUG in lkdtm_BUG",
	"corrupt_list_add":       "BUG: corrupted list in lkdtm_CORRUPT_LIST_ADD",
	"exception":              "general protection fault in lkdtm_EXCEPTION",
	"kfence_read_after_free": "KFENCE: use-after-free in lkdtm_KFENCE_READ_AFTER_FREE",
	"panic":                  "kernel panic: dumptest",
	"read_after_free":        "KASAN: slab-use-after-free Read in lkdtm_READ_AFTER_FREE",
	"refcount_inc_zero":      "WARNING: refcount bug in lkdtm_REFCOUNT_INC_ZERO",
	"slab_free_double":       "KASAN: double-free in lkdtm_SLAB_FREE_DOUBLE",
	"slab_linear_overflow":   "KASAN: slab-out-of-bounds Write in lkdtm_SLAB_LINEAR_OVERFLOW",
	"warning":                "WARNING in lkdtm_WARNING",
	"write_ro":               "BUG: unable to handle kernel paging request in lkdtm_WRITE_RO",
}

func readLog(tb testing.TB, name string) string {
	log, err := os.ReadFile(filepath.Join("testdata", name+".log"))
	if err != nil {
		tb.Fatal(err)
	}
	return string(log)
}

func TestTitles(t *testing.T) {
	for name, want := range titles {
		log := readLog(t, name)
		for _, text := range []string{log, "\ufeff" + strings.ReplaceAll(log, "\n", " \r\n\r\n"), strings.ReplaceAll(log, "] ", "][  T42] ")} {
			if report := Parse(text); report == nil || report.Title != want || report.Task() != "longtail.00" {
				t.Errorf("%s: %+v", name, report)
			}
		}
		lines := strings.Split(log, "\n")
		if before := strings.Join(lines[:slices.IndexFunc(lines, Starts)], "\n"); Parse(before) != nil {
			t.Errorf("%s: a crash is seen too early", name)
		}
	}
}

func TestTitlesHoldNothingThatVariesOrHarms(t *testing.T) {
	got := Parse("Kernel panic - not syncing: \x1b[2J pid 412 at 0xffff8880 " + strings.Repeat("é", 5000)).Title
	if !strings.HasPrefix(got, "kernel panic: ?[2J pid NUM at ADDR") || len(got) > maxTitle {
		t.Error(got)
	}
	if report := Parse("[ 1.0] x: a program said BUG: KASAN: no\nWARNING: this is only advice\n"); report != nil {
		t.Error(report)
	}
}

func TestStoreCountsEveryShowingAndKeepsTheFirst(t *testing.T) {
	workdir := t.TempDir()
	for i := range 3 * maxLogs {
		if _, err := NewStore(workdir).Add(Parse(readLog(t, "bug")), fmt.Sprint(i), time.Duration(i+5)*time.Second); err != nil {
			t.Fatal(err)
		}
	}
	crash, err := NewStore(workdir).Find("lkdtm_BUG")
	first, _ := os.ReadFile(filepath.Join(crash.Dir, "log0"))
	logs, _ := filepath.Glob(filepath.Join(crash.Dir, "log*"))
	if err != nil || crash.Count != 3*maxLogs || crash.FoundAfter != 5 || string(first) != "0" || len(logs) != maxLogs {
		t.Errorf("%+v %v %q %d", crash, err, first, len(logs))
	}
}

func FuzzParse(f *testing.F) {
	f.Add(readLog(f, "warning"))
	f.Fuzz(func(t *testing.T, log string) {
		if report := Parse(log); report != nil && (report.Title == "" || len(report.Title) > maxTitle || strings.ContainsAny(report.Title, "\n\x1b")) {
			t.Errorf("%q", report.Title)
		}
	})
}
