package corpus

import (
	"context"
	"database/sql"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"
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

const (
	noWitnesses = `CREATE TEMP VIEW witnesses AS SELECT 0 AS rowid, '' AS kernel, '' AS hash, x'' AS blocks WHERE 0;`
	numbered    = `CREATE TEMP VIEW signals AS SELECT rowid AS id, *, 0 AS received FROM main.signals;`
)

// standIns makes a database of an older version look like today's to a reader, which must not upgrade it.
var standIns = map[int]string{1: noWitnesses + numbered, 2: numbered}

// everyColumn fails on a database that is not longtail's.
const everyColumn = `SELECT p.hash, p.text, p.added, s.id, s.kernel, s.hash, s.call, s.edges, s.cost_us, s.received,
	w.kernel, w.hash, w.blocks, t.key, t.json FROM programs p, signals s, witnesses w, state t LIMIT 0`

func (s *Store) version(db *sql.DB) (version int, err error) {
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return 0, err
	}
	if version > len(migrations) {
		return 0, explained{fmt.Errorf("%s has format version %d, and this longtail reads up to %d; "+
			"upgrade longtail, or use another --workdir", s.path, version, len(migrations))}
	}
	if version < 1 {
		return 0, s.destroyed("it has no format version, so it has lost its tables or is another program's")
	}
	return version, nil
}

// adapt readies a reader's connection, and refuses a database that it cannot be made to fit.
func (s *Store) adapt(db *sql.DB) error {
	version, err := s.version(db)
	if err != nil {
		return err
	}
	_, err = db.Exec(standIns[version] + everyColumn)
	if codeOf(err) == sqlite3.SQLITE_ERROR {
		return s.destroyed(fmt.Sprintf("it has lost a table, or is another program's (%v)", err))
	}
	return err
}

func upgradeFrom(version int) string {
	return fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version], version+1)
}

func (s *Store) migrate() error {
	version, err := s.version(s.writer)
	if err != nil {
		return s.readError(err)
	}
	for ; version < len(migrations) && err == nil; version++ {
		err = s.change(func(tx *sql.Tx) error {
			_, err := tx.Exec(upgradeFrom(version))
			return err
		})
	}
	return err
}

// emptyDatabase returns the file of a new workdir.
func emptyDatabase() (image []byte, err error) {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return nil, err
	}
	defer db.Close()
	ctx := context.Background()
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	for version := range migrations {
		if _, err := conn.ExecContext(ctx, upgradeFrom(version)); err != nil {
			return nil, err
		}
	}
	err = conn.Raw(func(driver any) (err error) {
		image, err = driver.(interface{ Serialize() ([]byte, error) }).Serialize()
		return err
	})
	if err != nil {
		return nil, err
	}
	// These mean WAL mode, which no database in memory has. See https://sqlite.org/wal.html#backwards_compatibility.
	image[18], image[19] = 2, 2
	return image, nil
}
