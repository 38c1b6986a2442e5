// Package corpus keeps a workdir's programs and statistics in SQLite.
package corpus

import (
	"context"
	"crypto/sha1"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	_ "modernc.org/sqlite" // registers the driver
)

// FileName is the database's name in a workdir.
const FileName = "longtail.db"

// migrations[n] takes a database from format version n to n+1. Released steps never change.
var migrations = []string{`
CREATE TABLE programs (
	hash  TEXT PRIMARY KEY, -- the SHA-1 of text, in hex
	text  TEXT NOT NULL,
	added INTEGER NOT NULL  -- Unix seconds
);
-- Why a program is kept. Addresses mean something only for one kernel build.
CREATE TABLE signals (
	kernel  TEXT NOT NULL,
	hash    TEXT NOT NULL REFERENCES programs,
	call    INTEGER NOT NULL, -- an index into the program
	edges   BLOB NOT NULL,    -- little-endian 32-bit values
	cost_us INTEGER NOT NULL
);
CREATE INDEX signals_by_kernel ON signals (kernel, hash);
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL);
`, `
-- The blocks that a program was among the first few to reach.
CREATE TABLE witnesses (
	kernel TEXT NOT NULL,
	hash   TEXT NOT NULL REFERENCES programs,
	blocks BLOB NOT NULL -- as edges are
)`}

// Store is a workdir's database. It is safe for concurrent use.
type Store struct {
	db   *sql.DB
	path string
}

// Open opens a workdir's database, and makes or upgrades it if need be.
func Open(workdir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(workdir, FileName))
	if err != nil {
		return nil, err
	}
	// In WAL mode, NORMAL loses nothing when the process is killed, and needs no fsync for a commit.
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)"}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	s := &Store{db: db, path: path}
	if err := s.migrate(); err != nil {
		db.Close()
		return nil, err
	}
	return s, nil
}

// OpenExisting is Open for commands that have no business making a workdir.
func OpenExisting(workdir string) (*Store, error) {
	if _, err := os.Stat(filepath.Join(workdir, FileName)); err != nil {
		return nil, fmt.Errorf("%s is no workdir (%w); name one with --workdir", workdir, err)
	}
	return Open(workdir)
}

func (s *Store) migrate() error {
	var version int
	if err := s.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return fmt.Errorf("%s cannot be read: %w; it is left as it is: restore it, or use another --workdir", s.path, err)
	}
	if version > len(migrations) || version < 0 {
		return fmt.Errorf("%s has format version %d, and this longtail reads up to %d; upgrade longtail, or use another --workdir", s.path, version, len(migrations))
	}
	for ; version < len(migrations); version++ {
		if err := s.change(func(tx *sql.Tx) error {
			_, err := tx.Exec(fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version], version+1))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) change(edit func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), nil)
	if err == nil {
		if err = edit(tx); err == nil {
			err = tx.Commit()
		} else {
			_ = tx.Rollback()
		}
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w; check that it is writable and its disk has room", s.path, err)
	}
	return nil
}

// Close closes the database.
func (s *Store) Close() error { return s.db.Close() }

// Signal is what one call of a program was first to reach.
type Signal struct {
	Call  int
	Edges []uint32
	Cost  time.Duration
}

// Record is a stored program. Signals is empty if the program has not been run on the kernel.
type Record struct {
	Text    string
	Signals []Signal
	// Blocks holds those that it was among the first few to reach.
	Blocks []uint32
}

// Add stores a program, unless it is there already, and its signals on a kernel.
func (s *Store) Add(kernel string, record Record) error {
	hash := Hash(record.Text)
	return s.change(func(tx *sql.Tx) error {
		_, err := insertProgram(tx, record.Text)
		for _, signal := range record.Signals {
			_, signalErr := tx.Exec("INSERT INTO signals VALUES (?, ?, ?, ?, ?)", kernel, hash, signal.Call, pack(signal.Edges), signal.Cost.Microseconds())
			err = errors.Join(err, signalErr)
		}
		if err == nil && len(record.Blocks) > 0 {
			_, err = tx.Exec("INSERT INTO witnesses VALUES (?, ?, ?)", kernel, hash, pack(record.Blocks))
		}
		return err
	})
}

// Import stores programs that have not been run, all or none, and counts those that are new.
func (s *Store) Import(texts []string) (added int, err error) {
	err = s.change(func(tx *sql.Tx) error {
		for _, text := range texts {
			result, err := insertProgram(tx, text)
			if err != nil {
				return err
			}
			rows, _ := result.RowsAffected()
			added += int(rows)
		}
		return nil
	})
	return added, err
}

// Hash names a program, as syzkaller does.
func Hash(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }

func insertProgram(tx *sql.Tx, text string) (sql.Result, error) {
	return tx.Exec("INSERT OR IGNORE INTO programs VALUES (?, ?, ?)", Hash(text), text, time.Now().Unix())
}

// Records returns every program, oldest first, with its signals on a kernel.
func (s *Store) Records(kernel string) (records []Record, err error) {
	blocks := map[string][]uint32{}
	if err := s.eachWitness(kernel, func(hash string, more []uint32) { blocks[hash] = append(blocks[hash], more...) }); err != nil {
		return nil, err
	}
	rows, err := s.db.Query(`SELECT p.hash, p.text, s.call, s.edges, s.cost_us FROM programs p
		LEFT JOIN signals s ON s.hash = p.hash AND s.kernel = ? ORDER BY p.rowid, s.rowid`, kernel)
	if err != nil {
		return nil, s.readError(err)
	}
	defer rows.Close()
	for rows.Next() {
		var hash, text string
		var call, cost sql.NullInt64
		var edges []byte
		if err := rows.Scan(&hash, &text, &call, &edges, &cost); err != nil {
			return nil, s.readError(err)
		}
		if len(records) == 0 || records[len(records)-1].Text != text {
			records = append(records, Record{Text: text, Blocks: blocks[hash]})
		}
		if call.Valid {
			signal := Signal{Call: int(call.Int64), Edges: unpack(edges), Cost: time.Duration(cost.Int64) * time.Microsecond}
			last := &records[len(records)-1]
			last.Signals = append(last.Signals, signal)
		}
	}
	return records, s.readError(rows.Err())
}

func (s *Store) readError(err error) error {
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.path, err)
	}
	return nil
}

// Texts returns every program, oldest first.
func (s *Store) Texts() ([]string, error) {
	records, err := s.Records("")
	texts := make([]string, len(records))
	for i, record := range records {
		texts[i] = record.Text
	}
	return texts, err
}

// LatestKernel returns the kernel of the newest signal, or "".
func (s *Store) LatestKernel() (kernel string, err error) {
	err = s.db.QueryRow("SELECT coalesce((SELECT kernel FROM signals ORDER BY rowid DESC LIMIT 1), '')").Scan(&kernel)
	return kernel, s.readError(err)
}

// CopyTo makes a workdir that holds what the store holds now. A run may be using the store.
func (s *Store) CopyTo(workdir string) error {
	_, err := s.db.Exec("VACUUM INTO ?", filepath.Join(workdir, FileName))
	return s.readError(err)
}

// Count returns the number of programs.
func (s *Store) Count() (count int, err error) {
	err = s.db.QueryRow("SELECT count(*) FROM programs").Scan(&count)
	return count, s.readError(err)
}
