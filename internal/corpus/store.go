// Package corpus keeps a workdir's programs and statistics in SQLite.
package corpus

import (
	"crypto/sha1"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// Store is a workdir's database. It is safe for concurrent use. A change is on the disk when its method returns.
type Store struct {
	// Retry, if set, runs each change, and may do so again after a failure. Set it before the store is shared.
	Retry func(change func() error) error

	workdir, path string
	isNew         bool
	// writer is nil in a store that only reads, which connects anew for each question.
	writer  *sql.DB
	commits groupCommit
	// file is the database's as the writer last saw it.
	file atomic.Pointer[os.FileInfo]
}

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
		_, err = tx.Exec("INSERT INTO signals VALUES (NULL, ?, ?, ?, ?, ?, ?)",
			kernel, hash, signal.Call, pack(signal.Edges), signal.Cost.Microseconds(), record.Received)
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
func (s *Store) LatestKernel() (string, error) {
	return scalar[string](s, "SELECT coalesce((SELECT kernel FROM signals ORDER BY id DESC LIMIT 1), '')")
}

// CopyTo makes a workdir that holds what the store holds now. A run may be using the store.
func (s *Store) CopyTo(workdir string) error {
	path, err := filepath.Abs(filepath.Join(workdir, FileName))
	if err != nil {
		return err
	}
	// Without a name, the copy would get the file system of the original, which may be unable to write.
	target := url.URL{Scheme: "file", Path: path, RawQuery: "vfs=unix"}
	attempted := false
	return s.readRaw(func(r reader) error {
		if attempted {
			_ = os.Remove(path)
		}
		attempted = true
		_, err := r.Exec("VACUUM main INTO ?", target.String())
		return err
	})
}

// Count returns the number of programs.
func (s *Store) Count() (int, error) { return scalar[int](s, "SELECT count(*) FROM programs") }
