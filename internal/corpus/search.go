package corpus

import (
	"database/sql"
	"encoding/binary"
	"errors"
	"regexp"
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
	query := "SELECT rowid, hash, text, added FROM programs WHERE " + condition
	programs, err := gather(s, query, args, func(programs []Program, rows *sql.Rows) ([]Program, error) {
		var p Program
		var added int64
		err := rows.Scan(&p.ID, &p.Hash, &p.Text, &added)
		p.Added = time.Unix(added, 0).UTC()
		return append(programs, p), err
	})
	return append([]Program{}, programs...), err
}

// Search returns the newest programs that match all of the words, among those with an ID below before.
// A word matches a part of the text, or the start of the name.
func (s *Store) Search(words []string, before int64, limit int) ([]Program, error) {
	condition, args := matching(words)
	return s.programs(condition+" AND rowid < ? ORDER BY rowid DESC LIMIT ?", append(args, before, limit)...)
}

// Matches counts all that Search would find.
func (s *Store) Matches(words []string) (int, error) {
	condition, args := matching(words)
	return scalar[int](s, "SELECT count(*) FROM programs WHERE "+condition, args...)
}

// Fewer digits could be a word, or part of a number.
var programName = regexp.MustCompile(`(?i)^([0-9a-f]{6,40})(?:\.prog)?$`)

func matching(words []string) (condition string, args []any) {
	condition = "true"
	for _, word := range words {
		condition += ` AND (text LIKE ? ESCAPE '\'`
		args = append(args, "%"+likeEscaper.Replace(word)+"%")
		if name := programName.FindStringSubmatch(word); name != nil {
			condition += " OR hash LIKE ?"
			args = append(args, name[1]+"%")
		}
		condition += ")"
	}
	return condition, args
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
func (s *Store) Reaching(kernel string, blocks []uint32, limit int) ([]Program, error) {
	blocks = slices.Sorted(slices.Values(blocks))
	isWanted := func(block uint32) bool {
		_, wanted := slices.BinarySearch(blocks, block)
		return wanted
	}
	witnesses, err := s.witnesses(kernel, func(taken []witness, w witness) bool {
		isTaken := slices.ContainsFunc(taken, func(other witness) bool { return other.hash == w.hash })
		return len(taken) < limit && !isTaken && slices.ContainsFunc(w.blocks, isWanted)
	})
	found := []Program{}
	for _, w := range witnesses {
		programs, readErr := s.programs("hash = ?", w.hash)
		found = append(found, programs...)
		err = errors.Join(err, readErr)
	}
	slices.SortStableFunc(found, func(a, b Program) int { return len(a.Text) - len(b.Text) })
	return found, err
}

// witness is a program with blocks that it was among the first few to reach.
type witness struct {
	hash   string
	blocks []uint32
}

// witnesses returns those of a kernel that take accepts, oldest first.
func (s *Store) witnesses(kernel string, take func(taken []witness, next witness) bool) ([]witness, error) {
	const query = "SELECT hash, blocks FROM witnesses WHERE kernel = ? ORDER BY rowid"
	return gather(s, query, []any{kernel}, func(taken []witness, rows *sql.Rows) ([]witness, error) {
		var w witness
		var blocks sql.RawBytes
		err := rows.Scan(&w.hash, &blocks)
		w.blocks = unpack(blocks)
		if take(taken, w) {
			taken = append(taken, w)
		}
		return taken, err
	})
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
