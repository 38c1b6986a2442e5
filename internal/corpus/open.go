package corpus

import (
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"

	"longtail/internal/disk"
)

// FileName is the database's name in a workdir.
const FileName = "longtail.db"

// SQLite keeps its write-ahead log, the log's index and a rollback journal beside a database.
const walSuffix, shmSuffix, journalSuffix = "-wal", "-shm", "-journal"

func init() {
	// A run's dashboard opens and closes the database's file. That would drop the run's POSIX locks on it.
	_, _ = sqlite.OFDLocking(true)
	_, _ = sqlite.Fdatasync(true)
}

// In WAL mode, only FULL syncs each commit. See https://sqlite.org/pragma.html#pragma_synchronous.
const writerOptions = "mode=rw&_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)" +
	"&_pragma=synchronous(FULL)&_pragma=journal_size_limit(8388608)"

func connect(path, options string) (*sql.DB, error) {
	source := url.URL{Scheme: "file", Path: path, RawQuery: options}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

// Open opens a workdir's database for writing, and makes or upgrades it if need be. It refuses a damaged
// one before SQLite can write: that would delete or overwrite the log of a database that it cannot read.
func Open(workdir string) (*Store, error) {
	return openWriter(workdir, func(s *Store) error {
		_, err := s.Check()
		return err
	})
}

func openWriter(workdir string, check func(*Store) error) (*Store, error) {
	s, isNew, err := locateOrCreate(workdir)
	if err != nil {
		return nil, err
	}
	if err := check(s); err != nil {
		return nil, err
	}
	// A run may have been killed between a commit's write and its sync. From here on, that counts as saved.
	if err := disk.Sync(s.path + walSuffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, writeError(s.path, err)
	}
	s.isNew = isNew
	if err := s.attachWriter(); err != nil {
		return nil, err
	}
	if err := s.migrate(); err != nil {
		s.writer.Close()
		return nil, err
	}
	return s, nil
}

// attaching keeps readers away while a writer connects. The connections of a process share the log's index,
// and if a reader has opened it, none can write.
var attaching sync.RWMutex

func (s *Store) attachWriter() error {
	attaching.Lock()
	defer attaching.Unlock()
	info, err := os.Stat(s.path)
	if err != nil {
		return unreadable(s.path, err)
	}
	db, err := connect(s.path, writerOptions)
	if err != nil {
		return err
	}
	if _, err := db.Exec("SELECT count(*) FROM sqlite_schema"); err != nil {
		db.Close()
		return writeError(s.path, err)
	}
	s.writer = db
	s.file.Store(&info)
	return nil
}

// OpenExisting opens a workdir's database for reading. It changes nothing in the workdir, which a run may be using.
func OpenExisting(workdir string) (*Store, error) {
	s, err := locate(workdir)
	if err != nil {
		return nil, err
	}
	if err := s.read(s.checkFiles); err != nil {
		return nil, err
	}
	return s, nil
}

func locateOrCreate(workdir string) (s *Store, isNew bool, err error) {
	s, err = locate(workdir)
	if !errors.Is(err, ErrNoDatabase) {
		return s, false, err
	}
	// Of two processes that find none, the second must not put its own in the place of the first one's.
	dir, err := os.Open(workdir)
	if err != nil {
		return nil, false, writeError(filepath.Join(workdir, FileName), err)
	}
	defer dir.Close()
	_ = unix.Flock(int(dir.Fd()), unix.LOCK_EX)
	s, err = locate(workdir)
	if !errors.Is(err, ErrNoDatabase) {
		return s, false, err
	}
	if err := create(filepath.Join(workdir, FileName)); err != nil {
		return nil, false, err
	}
	s, err = locate(workdir)
	return s, true, err
}

// create puts a whole, empty database in place at once, so that no kill leaves one that looks damaged.
func create(path string) error {
	image, err := emptyDatabase()
	if err == nil {
		err = disk.WriteFile(path, image)
	}
	return writeError(path, err)
}

// IsNew reports whether Open has made the database.
func (s *Store) IsNew() bool { return s.isNew }

// Close closes the database.
func (s *Store) Close() error {
	if s.writer == nil {
		return nil
	}
	if damage := s.checkInPlace(); damage != nil {
		// The pin keeps SQLite from emptying the log into the damaged file. It spares one that has moved anyway.
		if file, err := os.Open(s.path); err == nil {
			defer file.Close()
			_, _ = pin(file)
		}
		return errors.Join(damage, s.writer.Close())
	}
	// Beside a reader, SQLite leaves the log as it is. If this fails, the log still holds everything.
	_, _ = s.writer.Exec("PRAGMA wal_checkpoint(PASSIVE)")
	return s.writer.Close()
}
