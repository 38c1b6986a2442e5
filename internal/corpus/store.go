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
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FileName is the database's name in a workdir.
const FileName = "longtail.db"

// Store is a workdir's database. It is safe for concurrent use.
type Store struct {
	db   *sql.DB
	path string
	// Retry, if set, runs each change, and may do so again after a failure. Set it before the store is shared.
	Retry func(change func() error) error
}

// Open opens a workdir's database, and makes or upgrades it if need be.
func Open(workdir string) (*Store, error) {
	path, err := filepath.Abs(filepath.Join(workdir, FileName))
	if err != nil {
		return nil, err
	}
	// In WAL mode, NORMAL loses nothing when the process is killed, and needs no fsync for a commit.
	source := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(NORMAL)&_pragma=journal_size_limit(8388608)&_txlock=immediate"}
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

func (s *Store) change(edit func(*sql.Tx) error) error {
	if s.Retry != nil {
		return s.Retry(func() error { return s.changeOnce(edit) })
	}
	return s.changeOnce(edit)
}

func (s *Store) changeOnce(edit func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(context.Background(), nil)
	if err == nil {
		if err = edit(tx); err == nil {
			err = tx.Commit()
		} else {
			_ = tx.Rollback()
		}
	}
	if cause, ok := errors.AsType[*sqlite.Error](err); ok && cause.Code() == sqlite3.SQLITE_FULL {
		err = syscall.ENOSPC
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
	// Received keeps what came from the fleet from being sent back. Records does not fill it in.
	Received bool
}

// Add stores a program, unless it is there already, and its signals on a kernel.
func (s *Store) Add(kernel string, record Record) error {
	_, err := s.Replace(kernel, record, nil)
	return err
}

func insertRecord(tx *sql.Tx, kernel string, record Record) error {
	hash := Hash(record.Text)
	_, err := insertProgram(tx, record.Text, true)
	for i := 0; i < len(record.Signals) && err == nil; i++ {
		signal := record.Signals[i]
		_, err = tx.Exec("INSERT INTO signals VALUES (NULL, ?, ?, ?, ?, ?, ?)", kernel, hash, signal.Call, pack(signal.Edges), signal.Cost.Microseconds(), record.Received)
	}
	if err == nil && len(record.Blocks) > 0 {
		_, err = tx.Exec("INSERT INTO witnesses VALUES (?, ?, ?)", kernel, hash, pack(record.Blocks))
	}
	return err
}

// Import stores programs that have not been run, all or none, and counts those that are new. They are never pruned.
func (s *Store) Import(texts []string) (added int, err error) {
	err = s.change(func(tx *sql.Tx) error {
		added = 0
		for _, text := range texts {
			result, err := insertProgram(tx, text, false)
			if err == nil {
				_, err = tx.Exec("UPDATE programs SET prunable = 0 WHERE hash = ? AND prunable", Hash(text))
			}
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

func insertProgram(tx *sql.Tx, text string, prunable bool) (sql.Result, error) {
	return tx.Exec("INSERT OR IGNORE INTO programs VALUES (?, ?, ?, ?)", Hash(text), text, time.Now().Unix(), prunable)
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

// Check counts the programs, and fails if the file is damaged or a program does not match its hash.
func (s *Store) Check() (programs int, err error) {
	var verdict string
	var wrong int
	err = s.db.QueryRow(`SELECT (SELECT group_concat(integrity_check, '; ') FROM pragma_integrity_check), (SELECT count(*) FROM pragma_foreign_key_check)`).Scan(&verdict, &wrong)
	if err != nil {
		return 0, s.readError(err)
	}
	all, err := s.programs("1")
	for _, p := range all {
		if Hash(p.Text) != p.Hash {
			wrong++
		}
	}
	if err == nil && (verdict != "ok" || wrong > 0) {
		err = fmt.Errorf("%s is damaged: SQLite says %q, and %d rows do not match their programs; 'longtail corpus export' saves what can be read", s.path, verdict, wrong)
	}
	return len(all), err
}

// Count returns the number of programs.
func (s *Store) Count() (count int, err error) {
	err = s.db.QueryRow("SELECT count(*) FROM programs").Scan(&count)
	return count, s.readError(err)
}
