package disk

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/renameio/v2"
)

func TestSweepTakesOnlyWhatAKillLeaves(t *testing.T) {
	workdir := t.TempDir()
	dir := filepath.Join(workdir, "crashes", "id")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"log0", ".notes", ".log0.swp"} {
		if err := WriteFile(filepath.Join(dir, name), nil); err != nil {
			t.Fatal(err)
		}
	}
	pending, err := renameio.NewPendingFile(filepath.Join(dir, "summary.json"), renameio.WithTempDir(dir))
	if err != nil {
		t.Fatal(err)
	}
	defer pending.Close()
	for _, step := range []struct {
		age  time.Duration
		left int
	}{{time.Hour, 4}, {-time.Hour, 3}} {
		Sweep(workdir, time.Now().Add(-step.age))
		if entries, _ := os.ReadDir(dir); len(entries) != step.left {
			t.Error(step, entries)
		}
	}
}
