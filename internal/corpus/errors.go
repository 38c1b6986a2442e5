package corpus

import (
	"errors"
	"fmt"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// explained is an error that already says where, why and what to do.
type explained struct{ error }

// codeOf returns SQLite's primary result code, or 0 for any other error.
func codeOf(err error) int {
	if cause, ok := errors.AsType[*sqlite.Error](err); ok {
		return cause.Code() & 0xff
	}
	return 0
}

// damaged is the error for a database of which some programs may still be read.
func (s *Store) damaged(why string) error {
	return explained{fmt.Errorf("%s is damaged: %s; nothing has been changed. Restore it from a backup, or save what "+
		"can be read with 'longtail corpus export DIR --workdir %s' and import that into a new workdir",
		s.path, why, s.workdir)}
}

// destroyed is the error for a file of which nothing can be read.
func (s *Store) destroyed(why string) error {
	return explained{fmt.Errorf(
		"%s is damaged: %s; nothing has been changed. Restore it from a backup, or use another "+
			"--workdir. Keep any %s, which holds the latest changes", s.path, why, FileName+walSuffix)}
}

func unreadable(path string, err error) error {
	return explained{
		fmt.Errorf("cannot read %s: %w; check that this user may read it and the files beside it", path, err),
	}
}

func (s *Store) readError(err error) error {
	_, isExplained := errors.AsType[explained](err)
	switch {
	case err == nil || isExplained:
		return err
	case codeOf(err) == sqlite3.SQLITE_NOTADB:
		return s.destroyed("it is no SQLite database")
	case codeOf(err) == sqlite3.SQLITE_CORRUPT:
		return s.damaged(fmt.Sprintf("it is cut short or overwritten (%v)", err))
	}
	return fmt.Errorf("reading %s: %w", s.path, err)
}

func writeError(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case codeOf(err) == sqlite3.SQLITE_FULL:
		err = syscall.ENOSPC
	case codeOf(err) == sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("writing %s: %w; it is damaged, and 'longtail corpus check' says what to do", path, err)
	}
	return fmt.Errorf("writing %s: %w; check that it is writable and its disk has room", path, err)
}
