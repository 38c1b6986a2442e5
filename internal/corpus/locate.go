package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// ErrNoDatabase is the error for a directory that has never had a database.
var ErrNoDatabase = errors.New("it has no " + FileName)

// locate returns a store that can only read, if the workdir has a file that could be a database.
func locate(workdir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(workdir, FileName))
	if err != nil {
		return nil, err
	}
	// The traces come first: a run that starts meanwhile makes them after its database.
	traces := tracesIn(workdir)
	_, err = os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && len(traces) == 0:
		return nil, fmt.Errorf("%s is no workdir: %w; name one with --workdir", workdir, ErrNoDatabase)
	case errors.Is(err, fs.ErrNotExist):
		left := strings.Join(traces, ", ")
		return nil, fmt.Errorf(
			"%s is missing, though a run has used this workdir and left %s; nothing has been changed. "+
				"Put it back, or use another --workdir. To start here with no programs, move away %s", path, left, left)
	}
	// SQLite keeps the log beside the file that a link leads to.
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return nil, unreadable(path, err)
	}
	s := &Store{path: resolved, workdir: workdir}
	info, err := os.Stat(resolved)
	switch {
	case err != nil:
		return nil, unreadable(path, err)
	case !info.Mode().IsRegular():
		return nil, s.destroyed("it is no regular file")
	case info.Size() == 0:
		return nil, s.destroyed("it has 0 bytes")
	}
	return s, nil
}

// tracesIn names the files that are made only once a workdir has a database. Crashes and timeouts are
// not among them: other fuzzers' workdirs have those, and so do some that a release's 'repro' has made.
func tracesIn(workdir string) (names []string) {
	for _, name := range []string{FileName + walSuffix, FileName + shmSuffix, FileName + journalSuffix, "nats"} {
		if _, err := os.Lstat(filepath.Join(workdir, name)); err == nil {
			names = append(names, name)
		}
	}
	if lastOwner(workdir) != 0 {
		names = append(names, lockName)
	}
	return names
}
