package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"
)

// Lock makes a workdir and claims it for this process. The kernel drops the claim however the
// process ends, so there is never a stale lock to remove.
func Lock(workdir string) (unlock func(), err error) {
	path := filepath.Join(workdir, "lock")
	lock, locked := flock.New(path, flock.SetPermissions(0o644)), false
	if err = os.MkdirAll(workdir, 0o755); err == nil {
		err = unix.Access(workdir, unix.W_OK)
	}
	if err == nil {
		locked, err = lock.TryLock()
	}
	if err == nil && !locked {
		text, _ := os.ReadFile(path)
		pid, _ := strconv.Atoi(string(text))
		return nil, fmt.Errorf("the workdir %s is in use by another longtail (process %d); stop that one, or use another --workdir", workdir, pid)
	}
	if err == nil {
		err = os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o644)
	}
	if err != nil {
		_ = lock.Unlock()
		return nil, fmt.Errorf("cannot write to the workdir %s: %w; make it writable, or name another with --workdir", workdir, err)
	}
	return func() { _ = lock.Unlock() }, nil
}
