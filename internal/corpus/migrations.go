package corpus

import (
	"database/sql"
	"fmt"
)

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
)`, `
-- Only what the fuzzer has found can be pruned. What was imported, or stored before this version, stays.
ALTER TABLE programs ADD COLUMN prunable INTEGER NOT NULL DEFAULT 0;
CREATE TABLE numbered (
	id       INTEGER PRIMARY KEY AUTOINCREMENT, -- never used twice, so that a reader can keep its place
	kernel   TEXT NOT NULL,
	hash     TEXT NOT NULL REFERENCES programs,
	call     INTEGER NOT NULL, -- -1 after a run that proved nothing
	edges    BLOB NOT NULL,    -- empty if other programs reach all that it does
	cost_us  INTEGER NOT NULL,
	received INTEGER NOT NULL  -- 1 if it came from the fleet
);
INSERT INTO numbered SELECT rowid, kernel, hash, call, edges, cost_us, 0 FROM signals;
DROP TABLE signals;
ALTER TABLE numbered RENAME TO signals;
CREATE INDEX signals_by_hash ON signals (hash, kernel);
CREATE INDEX witnesses_by_hash ON witnesses (hash, kernel)`}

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
