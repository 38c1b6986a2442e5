package corpus

import (
	"database/sql"
	"math"
	"time"
)

// Records returns every program, oldest first, with its signals on a kernel.
func (s *Store) Records(kernel string) ([]Record, error) {
	records, _, err := s.recordsAfter(kernel, 0, math.MaxInt64)
	return records, err
}

// A page takes some milliseconds to read, for which the store's other users wait.
const pageRows = 1000

// EachRecord is Records without all of them in memory at once. Visit may use the store.
func (s *Store) EachRecord(kernel string, visit func(Record)) error {
	for after := int64(0); ; {
		records, last, err := s.recordsAfter(kernel, after, pageRows)
		if len(records) == 0 {
			return err
		}
		for _, record := range records {
			visit(record)
		}
		after = last
	}
}

// recordsAfter returns so many of the programs with an ID above after, and the ID of the last.
func (s *Store) recordsAfter(kernel string, after, limit int64) (records []Record, last int64, err error) {
	const query = `SELECT p.rowid, p.text, s.call, s.edges, s.cost_us,
		(SELECT unhex(group_concat(hex(blocks), '')) FROM witnesses w WHERE w.hash = p.hash AND w.kernel = ?1)
		FROM programs p LEFT JOIN signals s ON s.hash = p.hash AND s.kernel = ?1
		WHERE p.rowid > ?2 AND p.rowid <= (
			SELECT max(rowid) FROM (SELECT rowid FROM programs WHERE rowid > ?2 ORDER BY rowid LIMIT ?3))
		ORDER BY p.rowid, s.id`
	args := []any{kernel, after, limit}
	records, err = gather(s, query, args, func(records []Record, rows *sql.Rows) ([]Record, error) {
		var id int64
		var text string
		var call, cost sql.NullInt64
		var edges, blocks []byte
		if err := rows.Scan(&id, &text, &call, &edges, &cost, &blocks); err != nil {
			return nil, err
		}
		if len(records) == 0 || id != last {
			records = append(records, Record{Text: text})
			last = id
		}
		record := &records[len(records)-1]
		if len(blocks) > 0 {
			record.Blocks = unpack(blocks)
		}
		if call.Valid {
			record.Signals = append(record.Signals, Signal{
				Call: int(call.Int64), Edges: unpack(edges), Cost: time.Duration(cost.Int64) * time.Microsecond,
			})
		}
		return records, nil
	})
	return records, last, err
}
