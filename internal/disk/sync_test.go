package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"longtail/internal/disk/disktest"
)

func TestWhatIsWrittenSurvivesAPowerCut(t *testing.T) {
	d := disktest.New(t)
	text := []byte("text")
	for name, write := range map[string]func(path string) error{
		"file":     func(path string) error { return WriteFile(path, text) },
		"secret":   func(path string) error { return WriteSecret(path, text) },
		"appended": func(path string) error { return Append(path, text) },
		"replaced": func(path string) error { return errors.Join(WriteFile(path, nil), WriteFile(path, text)) },
		"a/b/one": func(path string) error {
			return WriteFiles(filepath.Dir(path), map[string]string{"one": "text", "two": ""})
		},
		"plain": func(path string) error { return errors.Join(os.WriteFile(path, text, 0o644), SyncFileSystem(d.Dir)) },
	} {
		if err := write(filepath.Join(d.Dir, name)); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(filepath.Join(d.AfterPowerCut(t), name)); string(got) != "text" {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
	if err := MkdirAll(filepath.Join(d.Dir, "c/d")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(d.AfterPowerCut(t), "c/d")); err != nil {
		t.Error(err)
	}
	if err := Remove(filepath.Join(d.Dir, "file")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(d.AfterPowerCut(t), "file")); !errors.Is(err, fs.ErrNotExist) {
		t.Error("a removed file is back:", err)
	}
}

// Otherwise the test above would prove nothing.
func TestAPowerCutLosesWhatIsNotSynced(t *testing.T) {
	d := disktest.New(t)
	if err := replace(filepath.Join(d.Dir, "file"), []byte("text"), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(d.AfterPowerCut(t), "file")); err == nil {
		t.Skip("another process has synced every disk meanwhile")
	} else if !errors.Is(err, fs.ErrNotExist) {
		t.Error(err)
	}
}
