package corpus

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"longtail/internal/disk"
)

// lockName is the file that is locked. It holds the ID of the last process to have opened the database.
const lockName = "lock"

// lastOwner returns 0 if no run has used the workdir.
func lastOwner(workdir string) int {
	text, _ := os.ReadFile(filepath.Join(workdir, lockName))
	pid, _ := strconv.Atoi(string(text))
	return pid
}

func unwritable(workdir string, err error) error {
	return fmt.Errorf("cannot write to the workdir %s: %w; make it writable, or name another with --workdir",
		workdir, err)
}

// Lock makes a workdir and claims it for this process. The kernel drops the claim however the
// process ends, so there is never a stale lock to remove.
func Lock(workdir string) (unlock func(), err error) {
	if err := disk.MkdirAll(workdir); err != nil {
		return nil, unwritable(workdir, err)
	}
	if err := unix.Access(workdir, unix.W_OK); err != nil {
		return nil, unwritable(workdir, err)
	}
	lock := flock.New(filepath.Join(workdir, lockName), flock.SetPermissions(0o644))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unwritable(workdir, err)
	}
	if !locked {
		owner := "another longtail"
		if pid := lastOwner(workdir); pid != 0 {
			owner += fmt.Sprintf(" (process %d)", pid)
		}
		return nil, fmt.Errorf("the workdir %s is in use by %s; stop that one, or use another --workdir",
			workdir, owner)
	}
	return func() { _ = lock.Unlock() }, nil
}

// OpenLocked is Lock and then Open. It marks the workdir as one that has a database, so that the loss
// of that is never taken for a fresh start.
func OpenLocked(workdir string) (s *Store, unlock func(), err error) {
	unlock, err = Lock(workdir)
	if err != nil {
		return nil, nil, err
	}
	s, err = Open(workdir)
	if err != nil {
		unlock()
		return nil, nil, err
	}
	// It is written in place, because the lock is on the file and not on its name.
	path := filepath.Join(workdir, lockName)
	err = cmp.Or(os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o644), disk.Sync(path))
	if err != nil {
		s.Close()
		unlock()
		return nil, nil, unwritable(workdir, err)
	}
	return s, unlock, nil
}
