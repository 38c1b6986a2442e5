package corpus

import (
	"context"
	"database/sql"
	"fmt"

	sqlite3 "modernc.org/sqlite/lib"
)

// oldestVersion is the first format that was released, and oldestSchema its tables.
const oldestVersion, oldestSchema = 3, `
CREATE TABLE programs (
	hash     TEXT PRIMARY KEY, -- the SHA-1 of text, in hex
	text     TEXT NOT NULL,
	added    INTEGER NOT NULL, -- Unix seconds
	prunable INTEGER NOT NULL DEFAULT 0 -- 1 for what the fuzzer has found, and 0 for what was imported
);
-- Why a program is kept. Addresses mean something only for one kernel build.
CREATE TABLE signals (
	id       INTEGER PRIMARY KEY AUTOINCREMENT, -- never used twice, so that a reader can keep its place
	kernel   TEXT NOT NULL,
	hash     TEXT NOT NULL REFERENCES programs,
	call     INTEGER NOT NULL, -- an index into the program, or -1 after a run that proved nothing
	edges    BLOB NOT NULL,    -- little-endian 32-bit values; empty if other programs reach all that it does
	cost_us  INTEGER NOT NULL,
	received INTEGER NOT NULL  -- 1 if it came from the fleet
);
CREATE INDEX signals_by_hash ON signals (hash, kernel);
-- The blocks that a program was among the first few to reach.
CREATE TABLE witnesses (
	kernel TEXT NOT NULL,
	hash   TEXT NOT NULL REFERENCES programs,
	blocks BLOB NOT NULL -- as edges are
);
CREATE INDEX witnesses_by_hash ON witnesses (hash, kernel);
CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL)`

// migration takes a database to the next format version. Released ones never change.
type migration struct {
	upgrade string
	// standIn gives a reader, which must not upgrade the database, the same tables.
	standIn string
}

var migrations = []migration{{
	upgrade: `
-- The crashes and timeouts that wait to be reproduced.
CREATE TABLE repro_queue (turn INTEGER PRIMARY KEY, entry TEXT NOT NULL)`,
	standIn: `CREATE TEMP VIEW repro_queue AS SELECT 0 AS turn, '' AS entry WHERE 0;`,
}}

var newestVersion = oldestVersion + len(migrations)

// everyColumn fails on a database that is not longtail's.
const everyColumn = `SELECT p.hash, p.text, p.added, s.id, s.kernel, s.hash, s.call, s.edges, s.cost_us, s.received,
	w.kernel, w.hash, w.blocks, t.key, t.json, q.turn, q.entry
	FROM programs p, signals s, witnesses w, state t, repro_queue q LIMIT 0`

func (s *Store) version(db *sql.DB) (version int, err error) {
	if err := db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return 0, err
	}
	if version > newestVersion {
		return 0, explained{fmt.Errorf("%s has format version %d, and this longtail reads up to %d; "+
			"upgrade longtail, or use another --workdir", s.path, version, newestVersion)}
	}
	if version < oldestVersion {
		return 0, s.destroyed(
			"it has no format version of longtail's, so it has lost its tables or is another program's")
	}
	return version, nil
}

// adapt readies a reader's connection, and refuses a database that it cannot be made to fit.
func (s *Store) adapt(db *sql.DB) error {
	version, err := s.version(db)
	if err != nil {
		return err
	}
	statements := ""
	for _, m := range migrations[version-oldestVersion:] {
		statements += m.standIn
	}
	_, err = db.Exec(statements + everyColumn)
	if codeOf(err) == sqlite3.SQLITE_ERROR {
		return s.destroyed(fmt.Sprintf("it has lost a table, or is another program's (%v)", err))
	}
	return err
}

func upgradeFrom(version int) string {
	return fmt.Sprintf("%s; PRAGMA user_version = %d", migrations[version-oldestVersion].upgrade, version+1)
}

func (s *Store) migrate() error {
	version, err := s.version(s.writer)
	if err != nil {
		return s.readError(err)
	}
	for ; version < newestVersion && err == nil; version++ {
		err = s.change(func(tx *sql.Tx) error {
			// A user of the queue may have done it meanwhile.
			var now int
			if err := tx.QueryRow("PRAGMA user_version").Scan(&now); err != nil || now != version {
				return err
			}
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
	statements := oldestSchema
	for version := oldestVersion; version < newestVersion; version++ {
		statements += ";" + upgradeFrom(version)
	}
	if _, err := conn.ExecContext(ctx, statements); err != nil {
		return nil, err
	}
	err = conn.Raw(func(driver any) (err error) {
		image, err = driver.(interface{ Serialize() ([]byte, error) }).Serialize()
		return err
	})
	if err != nil {
		return nil, err
	}
	// These mean WAL mode, which no database in memory has. See https://sqlite.org/wal.html#backwards_compatibility.
	image[18] = 2
	image[19] = 2
	return image, nil
}
