package corpus

import (
	"database/sql"
	"encoding/json"
)

// Save stores a value as JSON under a key.
func (s *Store) Save(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return s.change(func(tx *sql.Tx) error {
		_, err := tx.Exec("INSERT OR REPLACE INTO state VALUES (?, ?)", key, string(text))
		return err
	})
}

// Load reads what Save stored into value, and leaves value alone if there is nothing.
func (s *Store) Load(key string, value any) error {
	text, err := scalar[[]byte](s, "SELECT (SELECT json FROM state WHERE key = ?)", key)
	if err != nil || text == nil {
		return err
	}
	return s.readError(json.Unmarshal(text, value))
}

// LoadAll returns the values whose keys start with prefix, oldest first.
func LoadAll[T any](s *Store, prefix string) ([]T, error) {
	const query = "SELECT json_group_array(json(json) ORDER BY rowid) FROM state WHERE substr(key, 1, ?) = ?"
	values := []T{}
	text, err := scalar[[]byte](s, query, len(prefix), prefix)
	if err != nil {
		return values, err
	}
	err = json.Unmarshal(text, &values)
	return values, s.readError(err)
}

// KeepNewest deletes all but so many of the values whose keys start with prefix.
func (s *Store) KeepNewest(prefix string, count int) error {
	return s.change(func(tx *sql.Tx) error {
		_, err := tx.Exec(
			"DELETE FROM state WHERE rowid IN (SELECT rowid FROM state WHERE substr(key, 1, ?) = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)", len(prefix), prefix, count)
		return err
	})
}
