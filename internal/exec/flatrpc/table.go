package flatrpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// maxFrame is syzkaller's own limit.
const maxFrame = 64 << 20

var errMalformed = errors.New("the executor sent a malformed message")

// readFrame reads one message. Its memory grows as the bytes arrive, whatever size it claims.
func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrame {
		return nil, fmt.Errorf("%w, of %d bytes", errMalformed, size)
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err == nil && len(data) < int(size) {
		err = io.ErrUnexpectedEOF
	}
	return data, err
}

// frame reads a FlatBuffer that cannot be trusted, which the library's own reader assumes it can.
// After the first fault every read gives zeros.
type frame struct {
	data []byte
	bad  bool
	// budget is how many more bytes vectors may hold. Without it, fields that all point to one long
	// vector would multiply it.
	budget int
}

// decode gives read the root table of a message.
func decode[T any](data []byte, read func(table) T) (T, error) {
	f := &frame{data: data, budget: len(data)}
	value := read(f.tableAt(0))
	if f.bad {
		return value, errMalformed
	}
	return value, nil
}

func (f *frame) bytes(at, size int) []byte {
	if f.bad = f.bad || at < 0 || at+size > len(f.data); f.bad {
		return nil
	}
	return f.data[at : at+size]
}

func (f *frame) number(at, size int) uint64 {
	var word [8]byte
	copy(word[:], f.bytes(at, size))
	return binary.LittleEndian.Uint64(word[:])
}

func (f *frame) follow(at int) int { return at + int(f.number(at, 4)) }

func (f *frame) tableAt(at int) table { return table{f, f.follow(at)} }

// table is a FlatBuffers table. At 0 it is an absent one, all of whose fields are absent.
type table struct {
	*frame
	at int
}

// field returns where the field in a slot lies, or 0.
func (t table) field(slot int) int {
	if t.at == 0 {
		return 0
	}
	vtable, entry := t.at-int(int32(t.number(t.at, 4))), 4+2*slot
	if entry+2 > int(t.number(vtable, 2)) || t.number(vtable+entry, 2) == 0 {
		return 0
	}
	return t.at + int(t.number(vtable+entry, 2))
}

func (t table) scalar(slot, size int) uint64 {
	if at := t.field(slot); at != 0 {
		return t.number(at, size)
	}
	return 0
}

func (t table) table(slot int) table {
	if at := t.field(slot); at != 0 {
		return t.tableAt(at)
	}
	return table{t.frame, 0}
}

// vector reads each element of a vector, which are size bytes long, given its position.
func vector[T any](t table, slot, size int, read func(at int) T) []T {
	start, count := t.extent(slot, size)
	items := make([]T, count)
	for i := range items {
		items[i] = read(start + i*size)
	}
	return items
}

func (t table) extent(slot, size int) (start, count int) {
	at := t.field(slot)
	if at == 0 {
		return 0, 0
	}
	at = t.follow(at)
	count = int(t.number(at, 4))
	if t.budget -= count * size; t.budget < 0 || t.bytes(at+4, count*size) == nil {
		t.bad = true
		return 0, 0
	}
	return at + 4, count
}

func (t table) text(slot int) string { return string(t.bytes(t.extent(slot, 1))) }

func (t table) words(slot int) []uint64 {
	return vector(t, slot, 8, func(at int) uint64 { return t.number(at, 8) })
}

// No message has more tables in one vector: calls, features or the files that were asked for.
const maxTables = 1024

func tables[T any](t table, slot int, read func(table) T) []T {
	if at := t.field(slot); at != 0 && t.number(t.follow(at), 4) > maxTables {
		t.bad = true
	}
	return vector(t, slot, 4, func(at int) T { return read(t.tableAt(at)) })
}
