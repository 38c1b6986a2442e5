package corpus

import (
	"database/sql"
	"time"
)

// Finding is a stored program with one of its signals.
type Finding struct {
	// ID rises with each finding.
	ID     int64
	Kernel string
	Record
	// Claims is for ReplaceAll: those whose edges it has taken over.
	Claims []Claim
}

// Findings returns those with an ID above after, oldest first.
func (s *Store) Findings(after int64, limit int) ([]Finding, error) {
	const query = `SELECT s.id, s.kernel, p.text, s.call, s.edges, s.cost_us, s.received,
		(SELECT unhex(group_concat(hex(blocks), '')) FROM witnesses w WHERE w.hash = s.hash AND w.kernel = s.kernel)
		FROM signals s JOIN programs p USING (hash) WHERE s.id > ? AND length(s.edges) > 0 ORDER BY s.id LIMIT ?`
	return gather(s, query, []any{after, limit}, func(found []Finding, rows *sql.Rows) ([]Finding, error) {
		var f Finding
		var call int
		var cost int64
		var edges, blocks []byte
		err := rows.Scan(&f.ID, &f.Kernel, &f.Text, &call, &edges, &cost, &f.Received, &blocks)
		f.Signals, f.Blocks = []Signal{{call, unpack(edges), time.Duration(cost) * time.Microsecond}}, unpack(blocks)
		return append(found, f), err
	})
}
