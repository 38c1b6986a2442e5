package corpus

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
	sqlite3 "modernc.org/sqlite/lib"
)

// reader is a connection for one question.
type reader struct {
	*sql.DB
	// live is set if a writer has the database open, so that its files are changing.
	live bool
}

const (
	// Beside a writer, SQLite reads the writer's index of the log, and its locks keep the pages still.
	liveOptions = "mode=ro&readonly_shm=1&_pragma=temp_store(MEMORY)"
	// In exclusive mode, SQLite indexes the log in its own memory. See https://sqlite.org/wal.html#noshm.
	restingOptions = "mode=ro&_pragma=locking_mode(EXCLUSIVE)&vfs="

	readPatience, readPause = 10 * time.Second, 10 * time.Millisecond
)

var errChanging = errors.New("another process has it locked, or keeps changing it; try again")

// read runs a question, and again if a run has started or ended under it.
func (s *Store) read(ask func(reader) error) error {
	if s.writer != nil {
		return s.readError(ask(reader{s.writer, true}))
	}
	return s.readRaw(func(r reader) error {
		if err := s.adapt(r.DB); err != nil {
			return err
		}
		return ask(r)
	})
}

// readRaw is read with a connection of its own, which takes the database's tables as they are.
func (s *Store) readRaw(ask func(reader) error) error {
	var deadline time.Time
	for {
		err := s.readOnce(ask)
		if deadline.IsZero() {
			deadline = time.Now().Add(readPatience)
		}
		if !errors.Is(err, errChanging) || time.Now().After(deadline) {
			return s.readError(err)
		}
		time.Sleep(readPause)
	}
}

func (s *Store) readOnce(ask func(reader) error) error {
	file, err := os.Open(s.path)
	if err != nil {
		return unreadable(s.path, err)
	}
	defer file.Close()
	// The stamp goes first, or a run that starts just after the pin could be read in mid-commit.
	before := s.stamp()
	inUse, err := pin(file)
	if err != nil {
		return err
	}
	noLog := unix.Access(s.path+walSuffix, unix.R_OK)
	if errors.Is(noLog, fs.ErrPermission) {
		return unreadable(s.path+walSuffix, noLog)
	}
	live := inUse && noLog == nil && unix.Access(s.path+shmSuffix, unix.R_OK) == nil
	vfsName, err := readOnlyVFSName()
	if err != nil {
		return err
	}
	options := restingOptions + vfsName
	if live {
		options = liveOptions
		attaching.RLock()
		defer attaching.RUnlock()
	}
	db, err := connect(s.path, options)
	if err != nil {
		return err
	}
	defer db.Close()
	err = ask(reader{db, live})
	if live && isPassing(err) || !live && s.stamp() != before {
		return errChanging
	}
	return err
}

// isPassing holds for the errors that a reader meets while a writer rebuilds the index of the log.
func isPassing(err error) bool {
	code := codeOf(err)
	return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_READONLY || code == sqlite3.SQLITE_PROTOCOL
}

// stamp changes with any write to the database or its log.
func (s *Store) stamp() (stamp string) {
	for _, path := range []string{s.path, s.path + walSuffix} {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprintln(path, info.Size(), info.ModTime().UnixNano())
		}
	}
	return stamp
}

// Each connection in WAL mode holds a read lock on these bytes of the database, and the last to close takes a
// write lock on them before it deletes the log. See SHARED_FIRST and SHARED_SIZE in SQLite's os.h.
const sharedFirst, sharedSize = 0x40000002, 510

// pin keeps the log from being deleted until the file is closed, and reports whether a connection has the
// database open. It locks one of the shared bytes and tests another, so that it never sees other pins.
func pin(file *os.File) (inUse bool, err error) {
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: sharedFirst, Len: 1})
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return false, errChanging
	}
	// On a file system without locks, the stamp alone shows a writer.
	probe := unix.Flock_t{Type: unix.F_WRLCK, Start: sharedFirst + sharedSize - 1, Len: 1}
	err = unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &probe)
	return err == nil && probe.Type != unix.F_UNLCK, nil
}

// eachRow calls visit for the rows of a query.
func (r reader) eachRow(query string, args []any, visit func(*sql.Rows) error) error {
	rows, err := r.Query(query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// gather returns what add has made of the rows of a query.
func gather[T any](s *Store, query string, args []any, add func([]T, *sql.Rows) ([]T, error)) (all []T, err error) {
	err = s.read(func(r reader) error {
		all = nil
		return r.eachRow(query, args, func(rows *sql.Rows) (err error) {
			all, err = add(all, rows)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// scalar returns the one value of a query.
func scalar[T any](s *Store, query string, args ...any) (value T, err error) {
	err = s.read(func(r reader) error { return r.QueryRow(query, args...).Scan(&value) })
	return value, err
}
