package timeouts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"longtail/internal/disk"
)

// ErrTooMany is the error for a timeout that is counted, and not saved.
var ErrTooMany = fmt.Errorf("timeouts/ holds %d kinds, which is the limit; move away those that are dealt with",
	maxKinds)

type unsaved struct {
	Count int64 `json:"count"`
}

// It lies beside the directory, in which syzkaller-rust takes every name for a timeout.
func (s *Store) unsavedPath() string {
	return filepath.Join(filepath.Dir(s.dir), "unsaved_timeouts.json")
}

// Unsaved counts the timeouts that the workdir has had no room for, in all its runs.
func (s *Store) Unsaved() int64 {
	var u unsaved
	text, _ := os.ReadFile(s.unsavedPath())
	_ = json.Unmarshal(text, &u)
	return u.Count
}

// The caller holds the lock.
func (s *Store) countUnsaved() error {
	text, _ := json.Marshal(unsaved{s.Unsaved() + 1})
	return disk.WriteFile(s.unsavedPath(), append(text, '\n'))
}
