package corpus

import (
	"cmp"
	"database/sql"
	"errors"
)

// Queue is the table of what waits to be reproduced.
type Queue struct {
	// Updated is in Unix seconds, or 0 if the database has never held the queue.
	Updated int64
	// Entries is a JSON array, in the order of their turns.
	Entries []byte
}

const selectQueue = `SELECT coalesce((SELECT json FROM state WHERE key = 'queue_updated'), 0),
	json_group_array(json(entry) ORDER BY turn) FROM repro_queue`

// ReadQueue returns a workdir's queue, which is empty if there is no database.
func ReadQueue(workdir string) (q Queue, err error) {
	s, err := locate(workdir)
	if errors.Is(err, ErrNoDatabase) {
		return q, nil
	}
	if err != nil {
		return q, err
	}
	err = s.read(func(r reader) error { return r.QueryRow(selectQueue).Scan(&q.Updated, &q.Entries) })
	return q, err
}

// EditQueue changes a workdir's queue, whole or not at all. Any number of processes may, beside a run.
func EditQueue(workdir string, edit func(*Queue) error) error {
	s, err := openWriter(workdir, func(s *Store) error { return s.read(s.checkFiles) })
	if err != nil {
		return err
	}
	var editErr error
	err = s.change(func(tx *sql.Tx) error {
		var q Queue
		if err := tx.QueryRow(selectQueue).Scan(&q.Updated, &q.Entries); err != nil {
			return err
		}
		editErr = edit(&q)
		if editErr != nil {
			return editErr
		}
		_, err := tx.Exec(`DELETE FROM repro_queue; INSERT INTO repro_queue SELECT key, value FROM json_each(?1);
			INSERT OR REPLACE INTO state VALUES ('queue_updated', ?2)`, string(q.Entries), q.Updated)
		return err
	})
	return errors.Join(cmp.Or(editErr, err), s.Close())
}
