package corpus

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

// checkFiles finds the damage that SQLite passes over: a log that it cannot follow, and pages that it
// would read as zeros because the file ends before them.
func (s *Store) checkFiles(r reader) error {
	// The writer has checked them.
	if r.live {
		return nil
	}
	var pageSize, pages int
	if err := r.QueryRow("SELECT * FROM pragma_page_size, pragma_page_count").Scan(&pageSize, &pages); err != nil {
		return err
	}
	log, err := readWAL(s.path, pageSize)
	if err != nil {
		return unreadable(s.path+walSuffix, err)
	}
	if log.damage != "" {
		return explained{fmt.Errorf(
			"%s is damaged: its write-ahead log, %s, %s; nothing has been changed. Restore both "+
				"from a backup, or move away %[2]s and %[4]s to go on without the latest changes",
			s.path, FileName+walSuffix, log.damage, FileName+shmSuffix)}
	}
	info, err := os.Stat(s.path)
	if err != nil {
		return err
	}
	for page := int(info.Size())/pageSize + 1; page <= pages; page++ {
		// SQLite never writes the page that holds its locks.
		if !log.pages[uint32(page)] && page != sharedFirst/pageSize+1 {
			return s.damaged(fmt.Sprintf("it is cut short, at %d bytes of %d", info.Size(), pages*pageSize))
		}
	}
	return nil
}

// checkInPlace fails if a writer's file has been removed, replaced or cut short. SQLite would go on, and
// report as saved what no one can read. The file never shrinks by itself, since nothing vacuums it.
func (s *Store) checkInPlace() error {
	last := *s.file.Load()
	now, err := os.Stat(s.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unreadable(s.path, err)
	}
	if err != nil || !os.SameFile(last, now) || now.Size() < last.Size() {
		return s.destroyed("it was removed, replaced or cut short while in use")
	}
	s.file.Store(&now)
	return nil
}

// badRows counts the rows that SQLite finds sound, and that longtail cannot have written.
const badRows = `SELECT (SELECT count(*) FROM pragma_foreign_key_check)
	+ (SELECT count(*) FROM state WHERE NOT json_valid(json))
	+ (SELECT count(*) FROM signals WHERE length(edges) % 4 != 0)
	+ (SELECT count(*) FROM witnesses WHERE length(blocks) % 4 != 0)`

// Check counts the programs, and fails if the files are damaged or a program does not match its hash.
func (s *Store) Check() (programs int, err error) {
	err = s.read(func(r reader) error {
		if err := s.checkFiles(r); err != nil {
			return err
		}
		var verdict string
		if err := r.QueryRow("PRAGMA main.integrity_check(1)").Scan(&verdict); err != nil {
			return err
		}
		if verdict != "ok" {
			return s.damaged(fmt.Sprintf("SQLite says %q", strings.TrimPrefix(verdict, "*** in database main ***\n")))
		}
		var wrong int
		if err := r.QueryRow(badRows).Scan(&wrong); err != nil {
			return err
		}
		programs = 0
		err := r.eachRow("SELECT hash, text FROM programs", nil, func(rows *sql.Rows) error {
			var hash, text string
			err := rows.Scan(&hash, &text)
			programs++
			if Hash(text) != hash {
				wrong++
			}
			return err
		})
		if err == nil && wrong > 0 {
			return s.damaged(fmt.Sprintf("%d rows do not match what was written", wrong))
		}
		return err
	})
	return programs, err
}

// maxLostRows is how far Salvage looks past a page that cannot be read.
const maxLostRows = 100_000

// Salvage returns a workdir's programs, oldest first. If the database is damaged, it says so, and returns
// those that can still be read and match their hashes.
func Salvage(workdir string) (texts []string, damage error) {
	s, err := locate(workdir)
	if err != nil {
		return nil, err
	}
	_, damage = s.Check()
	if damage == nil {
		return s.Texts()
	}
	// Whatever fails here is part of the damage.
	_ = s.readRaw(func(r reader) error {
		texts = nil
		// This makes SQLite read a file that is shorter than its header says.
		if _, err := r.Exec("PRAGMA writable_schema = ON; SELECT hash, text FROM programs LIMIT 0"); err != nil {
			return err
		}
		for next, lost := int64(0), 0; lost < maxLostRows; next, lost = next+1, lost+1 {
			const query = "SELECT rowid, hash, text FROM programs WHERE rowid >= ? ORDER BY rowid"
			err := r.eachRow(query, []any{next}, func(rows *sql.Rows) error {
				var id int64
				var hash, text string
				if rows.Scan(&id, &hash, &text) == nil && id >= next && Hash(text) == hash {
					texts = append(texts, text)
					next = id + 1
					lost = 0
				}
				return nil
			})
			if err == nil {
				break
			}
		}
		return nil
	})
	return texts, damage
}
