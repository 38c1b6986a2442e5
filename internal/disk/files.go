// Package disk writes a workdir's files whole, and waits out a full disk.
package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/google/renameio/v2"
)

// WriteFile replaces a file at once. A killed process leaves its unfinished copy beside it, for Sweep to find.
func WriteFile(path string, data []byte) error {
	return renameio.WriteFile(path, data, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

// unfinished matches renameio's names: a dot, the file's name and a random 63-bit number.
var unfinished = regexp.MustCompile(`^\.[a-z][a-z0-9_.]*[0-9]{12}$`)

// Sweep removes the unfinished files of a workdir that were last written before some time.
func Sweep(workdir string, before time.Time) {
	for _, pattern := range []string{".repro_queue.json*", "crashes/*/.*", "losses/*/.*", "timeouts/*/.*"} {
		names, _ := fs.Glob(os.DirFS(workdir), pattern)
		for _, name := range names {
			path := filepath.Join(workdir, name)
			if info, err := os.Lstat(path); err == nil && unfinished.MatchString(info.Name()) && info.ModTime().Before(before) {
				_ = os.Remove(path)
			}
		}
	}
}
