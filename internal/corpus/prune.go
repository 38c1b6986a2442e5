package corpus

import (
	"database/sql"
	"slices"
)

// Claim names the signal of one call of a stored program.
type Claim struct {
	Hash string
	Call int
}

// Replace is Add for a record that has taken over the edges of some claims. It returns the hashes of
// the programs that this leaves with no reason to be kept, which are deleted. The record's own may be one.
func (s *Store) Replace(kernel string, record Record, claims []Claim) (pruned []string, err error) {
	return s.ReplaceAll([]Finding{{Kernel: kernel, Record: record, Claims: claims}})
}

// ReplaceAll is Replace for several programs, in one commit.
func (s *Store) ReplaceAll(all []Finding) (pruned []string, err error) {
	err = s.change(func(tx *sql.Tx) error {
		pruned = nil
		for _, r := range all {
			idle, err := replace(tx, r)
			if err != nil {
				return err
			}
			pruned = append(pruned, idle...)
		}
		return nil
	})
	return pruned, err
}

func replace(tx *sql.Tx, r Finding) (pruned []string, err error) {
	hashes := []string{Hash(r.Text)}
	for _, claim := range r.Claims {
		hashes = append(hashes, claim.Hash)
		_, err := tx.Exec("UPDATE signals SET edges = x'' WHERE hash = ? AND kernel = ? AND call = ?",
			claim.Hash, r.Kernel, claim.Call)
		if err != nil {
			return nil, err
		}
	}
	if err := insertRecord(tx, r.Kernel, r.Record); err != nil {
		return nil, err
	}
	return pruneIdle(tx, hashes)
}

// Disown takes edges from a claim, and reports whether that has left its program with no reason to be kept.
func (s *Store) Disown(kernel string, claim Claim, edges []uint32) (pruned bool, err error) {
	const rowsOfClaim = " hash = ? AND kernel = ? AND call = ?"
	err = s.change(func(tx *sql.Tx) error {
		signals, err := column(tx, "SELECT edges FROM signals WHERE"+rowsOfClaim, claim.Hash, kernel, claim.Call)
		if err != nil {
			return err
		}
		for _, packed := range signals {
			left := slices.DeleteFunc(unpack([]byte(packed)), func(edge uint32) bool {
				return slices.Contains(edges, edge)
			})
			_, err := tx.Exec("UPDATE signals SET edges = ? WHERE edges = ? AND"+rowsOfClaim,
				pack(left), []byte(packed), claim.Hash, kernel, claim.Call)
			if err != nil {
				return err
			}
		}
		idle, err := pruneIdle(tx, []string{claim.Hash})
		pruned = len(idle) > 0
		return err
	})
	return pruned, err
}

// isIdle holds for a program that is known to add nothing, and is kept for no edge on any kernel.
const isIdle = `prunable AND (SELECT max(length(edges)) FROM signals s WHERE s.hash = programs.hash AND call >= 0) = 0`

func pruneIdle(tx *sql.Tx, hashes []string) (pruned []string, err error) {
	for _, hash := range hashes {
		idle, err := column(tx, "SELECT hash FROM programs WHERE hash = ? AND "+isIdle, hash)
		if err == nil && len(idle) > 0 {
			pruned = append(pruned, hash)
			_, err = tx.Exec(
				"DELETE FROM signals WHERE hash = ?1; DELETE FROM witnesses WHERE hash = ?1; DELETE FROM programs WHERE hash = ?1", hash)
		}
		if err != nil {
			return nil, err
		}
	}
	return pruned, nil
}

func column(tx *sql.Tx, query string, args ...any) (values []string, err error) {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

// Forget drops what programs have reached on a kernel, so that they are tried on it again.
func (s *Store) Forget(kernel string, hashes []string) error {
	return s.change(func(tx *sql.Tx) (err error) {
		for i := 0; i < len(hashes) && err == nil; i++ {
			_, err = tx.Exec(
				"DELETE FROM signals WHERE hash = ?1 AND kernel = ?2; DELETE FROM witnesses WHERE hash = ?1 AND kernel = ?2", hashes[i], kernel)
		}
		return err
	})
}

// KernelsKept is how many kernels' coverage a workdir holds. Going back to an older one costs a retriage.
const KernelsKept = 8

const kernelsKey = "kernels"

// UseKernel notes that a kernel is being fuzzed, and drops all that is known of the one that was
// fuzzed longest ago, past KernelsKept: its signals, and the state whose keys end in "/" and its name.
func (s *Store) UseKernel(kernel string) error {
	var recent []string
	if err := s.Load(kernelsKey, &recent); err != nil {
		return err
	}
	recent = slices.Insert(slices.DeleteFunc(recent, func(other string) bool { return other == kernel }), 0, kernel)
	for ; len(recent) > KernelsKept; recent = recent[:len(recent)-1] {
		if err := s.change(func(tx *sql.Tx) error {
			_, err := tx.Exec(`DELETE FROM signals WHERE kernel = ?1; DELETE FROM witnesses WHERE kernel = ?1;
				DELETE FROM state WHERE substr(key, instr(key, '/') + 1) = ?1`, recent[len(recent)-1])
			if err != nil {
				return err
			}
			idle, err := column(tx, "SELECT hash FROM programs WHERE "+isIdle)
			if err == nil {
				_, err = pruneIdle(tx, idle)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return s.Save(kernelsKey, recent)
}
