package corpus

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"time"
)

// Program is a stored program.
type Program struct {
	Hash  string    `json:"hash"`
	Text  string    `json:"text"`
	Added time.Time `json:"added"`
	// ID rises with each program that is stored.
	ID int64 `json:"id"`
}

func (s *Store) programs(condition string, args ...any) ([]Program, error) {
	rows, err := s.db.Query("SELECT rowid, hash, text, added FROM programs WHERE "+condition, args...)
	if err != nil {
		return nil, s.readError(err)
	}
	defer rows.Close()
	programs := []Program{}
	for rows.Next() {
		var p Program
		var added int64
		if err := rows.Scan(&p.ID, &p.Hash, &p.Text, &added); err != nil {
			return nil, s.readError(err)
		}
		p.Added = time.Unix(added, 0).UTC()
		programs = append(programs, p)
	}
	return programs, s.readError(rows.Err())
}

// Search returns the newest programs that hold all of the words, among those with an ID below before.
func (s *Store) Search(words []string, before int64, limit int) ([]Program, error) {
	args := []any{before}
	for _, word := range words {
		args = append(args, "%"+likeEscaper.Replace(word)+"%")
	}
	return s.programs("rowid < ?"+strings.Repeat(` AND text LIKE ? ESCAPE '\'`, len(words))+" ORDER BY rowid DESC LIMIT ?", append(args, limit)...)
}

var likeEscaper = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// Program returns nil if none has the hash.
func (s *Store) Program(hash string) (*Program, error) {
	found, err := s.programs("hash = ?", hash)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

// Reaching returns the first programs that are known to reach any of some blocks on a kernel, shortest first.
func (s *Store) Reaching(kernel string, blocks []uint32, limit int) (found []Program, err error) {
	var hashes []string
	blocks = slices.Sorted(slices.Values(blocks))
	err = s.eachWitness(kernel, func(hash string, reached []uint32) {
		if len(hashes) < limit && !slices.Contains(hashes, hash) && slices.ContainsFunc(reached, func(block uint32) bool {
			_, wanted := slices.BinarySearch(blocks, block)
			return wanted
		}) {
			hashes = append(hashes, hash)
		}
	})
	found = []Program{}
	for _, hash := range hashes {
		programs, readErr := s.programs("hash = ?", hash)
		found, err = append(found, programs...), errors.Join(err, readErr)
	}
	slices.SortStableFunc(found, func(a, b Program) int { return len(a.Text) - len(b.Text) })
	return found, err
}

func (s *Store) eachWitness(kernel string, visit func(hash string, blocks []uint32)) error {
	rows, err := s.db.Query("SELECT hash, blocks FROM witnesses WHERE kernel = ? ORDER BY rowid", kernel)
	if err != nil {
		return s.readError(err)
	}
	defer rows.Close()
	for rows.Next() {
		var hash string
		var blocks sql.RawBytes
		if err := rows.Scan(&hash, &blocks); err != nil {
			return s.readError(err)
		}
		visit(hash, unpack(blocks))
	}
	return s.readError(rows.Err())
}

func pack(values []uint32) []byte {
	packed, _ := binary.Append([]byte{}, binary.LittleEndian, values)
	return packed
}

func unpack(packed []byte) []uint32 {
	values := make([]uint32, len(packed)/4)
	_, _ = binary.Decode(packed, binary.LittleEndian, values)
	return values
}
