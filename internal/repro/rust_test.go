package repro

import (
	"path/filepath"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/testenv"
)

func TestACrashOfSyzkallerRustHasATitleAndPrograms(t *testing.T) {
	const line = "BUG: KASAN: use-after-free in lamp_read+0x12/0x80"
	const log = "[ 5.000001] " + line + "\n[ 5.000002] Read of size 4 at addr ffff888001234560 by task a/7\n" +
		"[ 5.000003] Call Trace:\n[ 5.000004]  lamp_read+0x12/0x80\n[ 5.000005]  vfs_read+0x10/0x90\n"
	workdir := t.TempDir()
	err := crash.Crash{Dir: filepath.Join(workdir, "crashes", "lamp_01")}.Write([][2]string{
		{"description", line}, {"log", log}, {"metadata.json", `{"occurrences": 3}`},
		{"first_repro.json", `{"shape": "getpid", "program_ir": {"calls": [{"syscall_idx": 4, "args": []}]}}`},
		{"repro.json", `{"shape": "gettid", "program_ir": {"calls": [{"syscall_idx": 5, "args": []}]}}`},
	}...)
	if err != nil {
		t.Fatal(err)
	}
	// A search finds its crash by the title of a new report.
	saved, err := crash.NewStore(workdir).Get(crash.ID(crash.Parse(log).Title))
	if err != nil || saved.ID != "lamp_01" || saved.Count != 3 || saved.Title == line {
		t.Fatal(saved, err)
	}
	for attempt, want := range []string{"getpid()\n", "gettid()\n"} {
		history, err := HistoryOf(testenv.Builtin(t).Target, saved, attempt)
		if err != nil || len(history.InFlight) != 1 || history.Programs[0].Text() != want {
			t.Error(history, err)
		}
	}
}
