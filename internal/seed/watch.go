package seed

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Watcher finds the files of a directory that are new or changed, once they have stopped changing.
type Watcher struct {
	Dir   string
	files map[string]watched
}

type watched struct {
	size     int64
	modified time.Time
	taken    bool
}

// Scan returns the paths of the files that are as the last scan saw them, each version only once.
// Hidden files and those that editors and downloads work in are left alone.
func (w *Watcher) Scan() (paths []string, err error) {
	entries, err := os.ReadDir(w.Dir)
	files := make(map[string]watched, len(entries))
	for _, entry := range entries {
		name := entry.Name()
		if strings.HasPrefix(name, ".") || strings.HasSuffix(name, "~") || strings.HasSuffix(name, ".tmp") ||
			strings.HasSuffix(name, ".part") {
			continue
		}
		path := filepath.Join(w.Dir, name)
		info, statErr := os.Stat(path)
		if statErr != nil || info.Mode()&fs.ModeType != 0 {
			continue
		}
		now := watched{size: info.Size(), modified: info.ModTime()}
		if before := w.files[name]; before.size == now.size && before.modified.Equal(now.modified) {
			now.taken = true
			if !before.taken {
				paths = append(paths, path)
			}
		}
		files[name] = now
	}
	w.files = files
	return paths, err
}
