package crash

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// The logs are those of the default kernel, crashed through LKDTM.
var titles = map[string]string{
	"access_null":             "general protection fault in lkdtm_ACCESS_NULL",
	"bug":                     "kernel BUG in lkdtm_BUG",
	"corrupt_list_add":        "WARNING in lkdtm_CORRUPT_LIST_ADD",
	"corrupt_list_del":        "WARNING in lkdtm_CORRUPT_LIST_DEL",
	"exception":               "general protection fault in lkdtm_EXCEPTION",
	"exec_data":               "BUG: unable to handle kernel paging request in data_area",
	"exec_null":               "BUG: unable to handle kernel NULL pointer dereference in execute_location",
	"exec_userspace":          "BUG: unable to handle kernel paging request in lkdtm_EXEC_USERSPACE",
	"exhaust_stack":           "KASAN: slab-out-of-bounds Read in recursive_loop",
	"hung_task":               "INFO: task hung in lkdtm_HUNG_TASK",
	"kfence_read_after_free":  "KFENCE: use-after-free read in lkdtm_KFENCE_READ_AFTER_FREE",
	"panic":                   "kernel panic: dumptest",
	"read_after_free":         "KASAN: slab-use-after-free Read in lkdtm_READ_AFTER_FREE",
	"refcount_dec_zero":       "WARNING: refcount bug in lkdtm_REFCOUNT_DEC_ZERO",
	"refcount_inc_zero":       "WARNING: refcount bug in lkdtm_REFCOUNT_INC_ZERO",
	"slab_free_double":        "KASAN: invalid-free in lkdtm_SLAB_FREE_DOUBLE",
	"slab_linear_overflow":    "KASAN: slab-out-of-bounds Write in lkdtm_SLAB_LINEAR_OVERFLOW",
	"softlockup":              "BUG: soft lockup in full_proxy_write",
	"vmalloc_linear_overflow": "BUG: unable to handle kernel paging request in lkdtm_VMALLOC_LINEAR_OVERFLOW",
	"warning":                 "WARNING in lkdtm_WARNING",
	"warning_message":         "WARNING in lkdtm_WARNING_MESSAGE",
	"write_after_free":        "KASAN: slab-use-after-free Write in lkdtm_WRITE_AFTER_FREE",
	"write_kern":              "BUG: unable to handle kernel paging request in lkdtm_WRITE_KERN",
	"write_ro":                "BUG: unable to handle kernel paging request in lkdtm_WRITE_RO",
}

func readLog(tb testing.TB, name string) string {
	log, err := os.ReadFile(filepath.Join("testdata", name+".log"))
	if err != nil {
		tb.Fatal(err)
	}
	return string(log)
}

var timeAndCaller = regexp.MustCompile(`(?m)^(\[[ .\d]+\])(?:\[ *[TC]\d+\])? `)

func TestTitles(t *testing.T) {
	for name, want := range titles {
		log := readLog(t, name)
		for _, text := range []string{
			log, "\ufeff" + strings.ReplaceAll(log, "\n", " \r\n\r\n"), timeAndCaller.ReplaceAllString(log, "${1}[  T42] "),
		} {
			if report := Parse(text); report == nil || report.Title != want ||
				report.Task() == "" && name != "hung_task" ||
				(report.Corrupted != "") != (name == "exhaust_stack") {
				t.Errorf("%s: %.300v", name, report)
			}
		}
		lines := strings.Split(log, "\n")
		if before := strings.Join(lines[:slices.IndexFunc(lines, Starts)], "\n"); Parse(before) != nil {
			t.Errorf("%s: a crash is seen too early", name)
		}
	}
}

func TestTitlesAgreeWithSyzkallers(t *testing.T) {
	theirs := SyzkallersParser(t)
	for name, want := range titles {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := theirs(t, readLog(t, name)); got != want {
				t.Error(got)
			}
		})
	}
}

func TestDamagedReportsAreMarked(t *testing.T) {
	log, other := readLog(t, "warning"), readLog(t, "exception")
	inStack := strings.Index(log, " direct_entry")
	inStack += strings.Index(log[inStack:], "\n") + 1
	for text, want := range map[string]string{
		log[:strings.Index(log, "RIP: ")]:     "cut off before",
		log[:inStack]:                         "cut off inside",
		log[:inStack] + other + log[inStack:]: "interleaved",
	} {
		if report := Parse(text); !strings.Contains(report.Corrupted, want) {
			t.Errorf("%q, want %s", report.Corrupted, want)
		}
	}
	by := func(task, text string) string { return strings.ReplaceAll(text, "] ", "][ T"+task+"] ") }
	if report := Parse(by("1", log[:inStack]) + by("2", other) + by("1", log[inStack:])); report.Corrupted != "" ||
		strings.Contains(report.Text, "protection") {
		t.Errorf("callers' IDs do not part the reports: %+v", report)
	}
}

func TestACleanBootIsNoCrash(t *testing.T) {
	if log := readLog(t, "boot"); Parse(log) != nil || !strings.Contains(log, "Linux version") {
		t.Error(Parse(log))
	}
}

func TestFilter(t *testing.T) {
	list := func(pattern string) []*regexp.Regexp { return []*regexp.Regexp{regexp.MustCompile(pattern)} }
	log := strings.Split(readLog(t, "warning"), "Kernel panic")[0] + "\n" + readLog(t, "bug")
	if report := (Filter{Ignores: list(`bugs\.c:\d+ lkdtm_WARNING`)}).Parse(log); report.Title != titles["bug"] {
		t.Error(report.Title)
	}
	for i, f := range []Filter{
		{Suppressions: list("direct_entry")}, {Interests: list("^net/")}, {}, {Interests: list("^WARNING in")},
		{Interests: list("^drivers/")},
	} {
		if got := f.Suppresses(Parse(log), log, func(r *Report) { r.GuiltyFile = "drivers/a.c" }); got != (i < 2) {
			t.Errorf("%+v: %v", f, got)
		}
	}
}

func TestALossIsACrashUnlessAnotherCauseIsShown(t *testing.T) {
	cpu := func(s vm.Sample) *vm.State { return &vm.State{CPUs: [][]vm.Sample{{s, s}}} }
	idle, initDied := cpu(vm.Sample{InKernel: true, Halted: true, Interruptible: true}),
		"Kernel panic - not syncing: Attempted to kill init!\n"
	const oom = "Out of memory: Killed process 9\n"
	for _, c := range []struct {
		loss Loss
		kind string
	}{
		{Loss{State: &vm.State{HostProblem: "QEMU does not answer"}}, KindHost},
		{Loss{State: idle}, KindLost},
		{Loss{State: cpu(vm.Sample{})}, KindLost},
		{Loss{Console: initDied}, "panic"},
		{
			Loss{
				Console: initDied, Reason: "executor failed: a supervisor has died: Segmentation fault",
				ExecutorFailed: true,
			}, KindLost,
		},
		{
			Loss{Console: initDied, Reason: "executor failed: a supervisor has died: Killed", ExecutorFailed: true},
			KindExecutor,
		},
		{
			Loss{
				Console: initDied, Reason: "executor failed: forking a fork server: Cannot allocate memory",
				ExecutorFailed: true,
			}, KindExecutor,
		},
		{Loss{Console: oom + initDied, LastWords: oom + initDied, ExecutorFailed: true}, KindMemory},
		{Loss{Console: oom + initDied, LastWords: initDied, ExecutorFailed: true}, KindLost},
		{Loss{Console: oom, LastWords: oom, State: idle}, KindLost},
		{Loss{Console: oom, LastWords: oom, State: &vm.State{Reset: true}}, KindLost},
		{Loss{Console: "Kernel panic - not syncing: System is deadlocked on memory\n"}, KindMemory},
		{
			Loss{Console: "longtail: blocked task 7:\n[<0>] __refrigerator+0x1/0x2\n", State: idle, Stalled: true},
			KindExecutor,
		},
		{Loss{State: cpu(vm.Sample{InKernel: true, Halted: true})}, KindHang},
		{Loss{State: idle, Stalled: true}, KindHang},
		{Loss{State: &vm.State{Reset: true}}, KindLost},
		{Loss{Console: readLog(t, "bug"), ExecutorFailed: true}, "BUG"},
	} {
		if report := (Filter{}).Diagnose(c.loss, func() *kernel.Symbols { return nil }); report.Kind != c.kind {
			t.Errorf("%+v: %s, want %s", c.loss.State, report.Kind, c.kind)
		}
	}
}

func TestConsoleTextStaysText(t *testing.T) {
	workdir := t.TempDir()
	report := Parse("Kernel panic - not syncing: ../../x/\x1b]0;a\a\rTo: a\n" + strings.Repeat("a", 5<<20) +
		strings.Repeat("\n\x9b\x1b[2J", 50000))
	saved, err := NewStore(workdir).Add(report, "log", 0)
	if mail := saved.Mail(); err != nil || filepath.Dir(saved.Dir) != filepath.Join(workdir, "crashes") ||
		len(mail) > 20000 || strings.ContainsAny(mail, "\x1b\a\r") {
		t.Errorf("%v %s %.200q", err, saved.Dir, mail)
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
		if _, err := NewStore(workdir).Add(Parse(readLog(t, "bug")), fmt.Sprint(i),
			time.Duration(i+5)*time.Second); err != nil {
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
		if report := Parse(log); report != nil &&
			(report.Title == "" || len(report.Title) > maxTitle || strings.ContainsAny(report.Title, "\n\x1b")) {
			t.Errorf("%q", report.Title)
		}
	})
}

func TestAHangThatFloodsTheLogIsTitledByItsLoop(t *testing.T) {
	var console strings.Builder
	for _, innermost := range []string{"xas_load", "vprintk_store"} {
		console.WriteString("longtail: running task 63:\n")
		for _, function := range []string{
			innermost, "ufs_find_entry", "ufs_lookup", "__lookup_slow", "lookup_slow", "path_lookupat",
			"filename_lookup", "do_readlinkat", "__x64_sys_readlink", "do_syscall_64",
		} {
			console.WriteString("[  149.631613][   T63] ufs: error (device loop64): bad entry in directory #6\n")
			console.WriteString("[<0>] " + function + "+0x8a/0x100\n")
		}
	}
	inPrinter := &vm.State{
		CPUs: [][]vm.Sample{{{InKernel: true}}},
		Backtrace: "RIP: 0010:nbcon_exit_unsafe+0x1d/0x160\n <TASK>\n nbcon_emit_one+0x186/0x290\n" +
			" nbcon_kthread_func+0x629/0x820\n kthread+0x3fe/0x550\n </TASK>\n",
	}
	for _, state := range []*vm.State{nil, inPrinter} {
		loss := Loss{Console: console.String(), State: state, Stalled: true}
		report := (Filter{}).Diagnose(loss, func() *kernel.Symbols { return nil })
		if report.Title != "kernel hang in ufs_lookup" {
			t.Errorf("%s\n%s", report.Title, report.Text)
		}
	}
}
