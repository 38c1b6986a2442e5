package timeouts

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"longtail/internal/disk/disktest"
	"longtail/internal/prog"
)

func timeoutOf(call string) Timeout {
	return Timeout{Reason: "hang", Prog: &prog.Prog{Calls: []*prog.Call{{Meta: &prog.Syscall{Name: call}}}}}
}

func TestTimeoutsPastTheLimitAreCounted(t *testing.T) {
	workdir := t.TempDir()
	err := NewStore(workdir).Add(timeoutOf("pause"))
	for i := range maxKinds - 1 {
		err = errors.Join(err, os.Mkdir(filepath.Join(workdir, "timeouts", fmt.Sprint(i)), 0o755))
	}
	if err != nil {
		t.Fatal(err)
	}
	// Each store stands for a run.
	for call, want := range map[string]error{"sync": ErrTooMany, "vfork": ErrTooMany, "pause": nil} {
		if err := NewStore(workdir).Add(timeoutOf(call)); !errors.Is(err, want) {
			t.Error(call, err)
		}
	}
	s := NewStore(workdir)
	if saved := s.List(); s.Unsaved() != 2 || s.Count() != maxKinds || len(saved) != 1 || saved[0].Occurrences != 2 {
		t.Error(s.Unsaved(), s.Count(), saved)
	}
}

func TestATimeoutSurvivesAPowerCut(t *testing.T) {
	d := disktest.New(t)
	if err := NewStore(d.Dir).Add(timeoutOf("pause")); err != nil {
		t.Fatal(err)
	}
	after := d.AfterPowerCut(t)
	saved := NewStore(after).List()
	if len(saved) != 1 {
		t.Fatal(saved)
	}
	if text, err := os.ReadFile(filepath.Join(after, "timeouts", saved[0].Dir,
		"first_program")); string(text) != "pause()\n" {
		t.Errorf("%q, %v", text, err)
	}
}

func BenchmarkAdd(b *testing.B) {
	store := NewStore(b.TempDir())
	for b.Loop() {
		if err := store.Add(timeoutOf("pause")); err != nil {
			b.Fatal(err)
		}
	}
}
