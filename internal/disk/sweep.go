package disk

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"
)

// unfinished matches renameio's names: a dot, the file's name and a random 63-bit number.
var unfinished = regexp.MustCompile(`^\.[a-z][a-z0-9_.]*[0-9]{12}$`)

var swept = []string{
	".*.json*", ".patch.md*", ".longtail.db*", ".fleet.key*", "crashes/*/.*", "losses/*/.*", "timeouts/*/.*",
}

// Sweep removes the unfinished files of a workdir that were last written before some time.
func Sweep(workdir string, before time.Time) {
	for _, pattern := range swept {
		names, _ := fs.Glob(os.DirFS(workdir), pattern)
		for _, name := range names {
			path := filepath.Join(workdir, name)
			info, err := os.Lstat(path)
			if err == nil && unfinished.MatchString(info.Name()) && info.ModTime().Before(before) {
				_ = os.Remove(path)
			}
		}
	}
}
