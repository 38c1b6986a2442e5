package flatrpc

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"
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

// frame is a message that cannot be trusted. The library has no verifier, and panics at a bad offset.
type frame struct {
	data []byte
	// budget is how many more bytes may be copied out. Without it, fields that all point to one long
	// vector would multiply it.
	budget int
}

func decode[T any](data []byte, read func(*frame) T) (value T, err error) {
	defer func() {
		if recover() != nil {
			err = errMalformed
		}
	}()
	return read(&frame{slices.Clip(data), len(data)}), nil
}

func (f *frame) spend(size int) {
	f.budget -= size
	if f.budget < 0 {
		panic(errMalformed)
	}
}

func (f *frame) text(data []byte) string {
	f.spend(len(data))
	return string(data)
}

// vector reads elements that each take size bytes of the message.
func vector[T any](f *frame, count, size int, read func(int) T) []T {
	f.spend(count * size)
	items := make([]T, count)
	for i := range items {
		items[i] = read(i)
	}
	return items
}

// No message has more tables in one vector: calls, features or the files that were asked for.
const maxTables = 1024

func tables[T any](f *frame, count int, read func(*T, int) bool) []T {
	if count > maxTables {
		panic(errMalformed)
	}
	return vector(f, count, flatbuffers.SizeUOffsetT, func(i int) (table T) {
		read(&table, i)
		return table
	})
}
