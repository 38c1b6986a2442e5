// Package exchange reads and writes the corpora of other fuzzers.
package exchange

import (
	"bufio"
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// syzkaller's corpus.db is a log of records, in which the last one for a key counts.
const (
	dbMagic, recordMagic = 0xbaddb, 0xfee1bad
	dbFormat             = 2
	// With a lower version, syzkaller would minimise every program again.
	userVersion = 5
	deleted     = ^uint64(0)
	maxKey      = 64 << 10
	// maxCorpusSize bounds what a small file can inflate to.
	maxCorpusSize = 2 << 30
	// Even an empty program takes memory.
	maxPrograms = 1_000_000
)

var (
	errTooLarge = fmt.Errorf("the programs add up to more than %d GiB; split the corpus", maxCorpusSize>>30)
	errTooMany  = fmt.Errorf("it is over the limit of %d programs; split the corpus", maxPrograms)
)

// dbReader reads little-endian values, and keeps the first error.
type dbReader struct {
	in  *bufio.Reader
	err error
	// inflater is used again for each value, as it takes more memory than most.
	inflater io.ReadCloser
}

func read[T uint32 | uint64](r *dbReader) (value T) {
	if r.err == nil {
		r.err = binary.Read(r.in, binary.LittleEndian, &value)
	}
	return value
}

func (r *dbReader) check(ok bool, problem string) {
	if r.err == nil && !ok {
		r.err = errors.New(problem)
	}
}

// bytes reads a length and that many bytes. Memory grows as they arrive, whatever the length claims.
func (r *dbReader) bytes(limit uint32) (data []byte) {
	size := read[uint32](r)
	r.check(size <= limit, "a length is over the limit")
	if r.err == nil {
		data, r.err = io.ReadAll(io.LimitReader(r.in, int64(size)))
		r.check(len(data) == int(size), "it is cut short")
	}
	return data
}

// packedValue is a program as the file has it, and its size once inflated.
type packedValue struct {
	data []byte
	size int
}

func (r *dbReader) inflate(packed []byte) io.Reader {
	if len(packed) == 0 {
		return bytes.NewReader(nil)
	}
	_ = r.inflater.(flate.Resetter).Reset(bytes.NewReader(packed), nil)
	return io.LimitReader(r.inflater, prog.MaxTextSize+1)
}

// value checks and measures a program, and keeps none of its text.
func (r *dbReader) value() packedValue {
	packed := r.bytes(2 * prog.MaxTextSize)
	if r.err != nil {
		return packedValue{}
	}
	var size int64
	size, r.err = io.Copy(io.Discard, r.inflate(packed))
	r.check(size <= prog.MaxTextSize, "a program is over the limit of 16 MiB")
	return packedValue{bytes.Clone(packed), int(size)}
}

// ReadDB returns the programs of a corpus.db, ordered by key. With an error, it returns those that
// come before the damage, and none of a corpus that is over a limit.
func ReadDB(in io.Reader) (texts []string, err error) {
	r := &dbReader{in: bufio.NewReader(in), inflater: flate.NewReader(bytes.NewReader(nil))}
	atEnd := func() bool {
		_, err := r.in.Peek(1)
		return errors.Is(err, io.EOF)
	}
	if atEnd() {
		return nil, nil
	}
	magic, format := read[uint32](r), read[uint32](r)
	if magic != dbMagic || format < 1 || format > dbFormat {
		return nil, errors.New("it is no corpus.db of format 1 or 2")
	}
	if format == dbFormat {
		read[uint64](r)
	}
	values, records, total := map[string]packedValue{}, 0, 0
	for ; r.err == nil && !atEnd(); records++ {
		r.check(read[uint32](r) == recordMagic, "its magic number is wrong")
		key, sequence := string(r.bytes(maxKey)), read[uint64](r)
		if r.err == nil && sequence == deleted {
			delete(values, key)
			continue
		}
		value := r.value()
		if r.err == nil {
			values[key] = value
			total += len(key) + max(value.size, len(value.data))
		}
		if total > maxCorpusSize {
			return nil, errTooLarge
		}
		if len(values) > maxPrograms {
			return nil, errTooMany
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text := make([]byte, values[key].size)
		_, _ = io.ReadFull(r.inflate(values[key].data), text)
		texts = append(texts, string(text))
		delete(values, key)
	}
	if errors.Is(r.err, io.EOF) || errors.Is(r.err, io.ErrUnexpectedEOF) {
		r.err = errors.New("it is cut short")
	}
	if r.err != nil {
		return texts, fmt.Errorf("record %d is damaged: %w", records, r.err)
	}
	return texts, nil
}

// EncodeDB returns a corpus.db that holds the programs.
func EncodeDB(texts []string) []byte {
	le := binary.LittleEndian
	out := le.AppendUint64(le.AppendUint32(le.AppendUint32(nil, dbMagic), dbFormat), userVersion)
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(nil, flate.DefaultCompression)
	for _, text := range texts {
		packed.Reset()
		packer.Reset(&packed)
		_, _ = io.WriteString(packer, text)
		packer.Close()
		key := corpus.Hash(text)
		out = append(le.AppendUint32(le.AppendUint32(out, recordMagic), uint32(len(key))), key...)
		out = append(le.AppendUint32(le.AppendUint64(out, 0), uint32(packed.Len())), packed.Bytes()...)
	}
	return out
}
