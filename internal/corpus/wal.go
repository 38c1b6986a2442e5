package corpus

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// SQLite takes a log to end at its first bad frame, and says nothing. This file tells a commit that a power
// cut has torn from damage that hides whole commits. See https://sqlite.org/fileformat2.html#walformat.
const (
	walHeaderSize, frameHeaderSize = 32, 24
	// With the lowest bit set, checksums read big-endian words.
	walMagic = 0x377f0682
)

// walContent is what SQLite will see of a log.
type walContent struct {
	// pages holds the numbers of the pages in whole commits.
	pages map[uint32]bool
	// damage says why some commits are out of reach, or is "".
	damage string
}

type walChecksum struct {
	order binary.ByteOrder
	a, b  uint32
}

func (c *walChecksum) add(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		c.a += c.order.Uint32(data) + c.b
		c.b += c.order.Uint32(data[4:]) + c.a
	}
}

func (c *walChecksum) matches(stored []byte) bool {
	return c.a == binary.BigEndian.Uint32(stored) && c.b == binary.BigEndian.Uint32(stored[4:])
}

func readWAL(database string, pageSize int) (walContent, error) {
	file, err := os.Open(database + walSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		if indexesUnsavedFrames(database + shmSuffix) {
			return walContent{damage: "is missing"}, nil
		}
		return walContent{}, nil
	}
	if err != nil {
		return walContent{}, err
	}
	defer file.Close()
	in := bufio.NewReader(file)
	// The header is synced before any frame is written, so a torn one has nothing after it.
	start, err := in.Peek(walHeaderSize + 1)
	if err != nil {
		return walContent{}, unlessEnd(err)
	}
	header := bytes.Clone(start[:walHeaderSize])
	magic, sum := binary.BigEndian.Uint32(header), walChecksum{order: binary.LittleEndian}
	if magic&1 == 1 {
		sum.order = binary.BigEndian
	}
	sum.add(header[:24])
	if magic&^1 != walMagic || !sum.matches(header[24:]) || int(binary.BigEndian.Uint32(header[8:])) != pageSize {
		return walContent{damage: "has a bad header"}, nil
	}
	_, _ = in.Discard(walHeaderSize)
	return readFrames(in, pageSize, header[16:24], sum)
}

func readFrames(in io.Reader, pageSize int, salt []byte, sum walChecksum) (walContent, error) {
	content := walContent{pages: map[uint32]bool{}}
	frame := make([]byte, frameHeaderSize+pageSize)
	var uncommitted []uint32
	firstBad, commitsLost := 0, 0
	for number := 1; ; number++ {
		if _, err := io.ReadFull(in, frame); err != nil {
			return content, unlessEnd(err)
		}
		// Frames with another salt are left from before the log last started over.
		isCurrent := bytes.Equal(frame[8:16], salt)
		isCommit := isCurrent && binary.BigEndian.Uint32(frame[4:]) != 0
		sum.add(frame[:8])
		sum.add(frame[frameHeaderSize:])
		if firstBad == 0 && (!isCurrent || !sum.matches(frame[16:])) {
			firstBad = number
		}
		if firstBad == 0 {
			uncommitted = append(uncommitted, binary.BigEndian.Uint32(frame))
		}
		if isCommit && firstBad == 0 {
			for _, page := range uncommitted {
				content.pages[page] = true
			}
			uncommitted = nil
		} else if isCommit {
			commitsLost++
		}
		// Each commit is synced before the next begins, so a power cut tears only one.
		if commitsLost > 1 {
			content.damage = fmt.Sprintf("is unreadable from frame %d on", firstBad)
			return content, nil
		}
	}
}

func unlessEnd(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

// indexesUnsavedFrames reports whether a log's index counts frames that were never copied into the database.
// See https://sqlite.org/walformat.html#the_wal_index_header.
func indexesUnsavedFrames(path string) bool {
	const mxFrame, nBackfill = 16, 96
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, nBackfill+4)
	_, err = io.ReadFull(file, header)
	return err == nil && binary.NativeEndian.Uint32(header[mxFrame:]) > binary.NativeEndian.Uint32(header[nBackfill:])
}
