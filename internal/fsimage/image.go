// Package fsimage holds disk images without their zeros, and mends their checksums after a change.
package fsimage

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
)

// SectorSize is the unit in which an image's content is kept.
const SectorSize = 512

var zeroSector = string(make([]byte, SectorSize))

// Image is a disk image, of which the largest have a hundred megabytes of zeros.
// Offsets may come from a corrupt image: outside it, reads give zeros and writes are dropped.
type Image struct {
	size int
	// sectors holds those with any content, by offset.
	sectors map[int]string
}

// Size returns the length in bytes.
func (img *Image) Size() int { return img.size }

// Clone returns a copy that can be changed.
func (img *Image) Clone() *Image { return &Image{img.size, maps.Clone(img.sectors)} }

// Sectors returns the offsets of the sectors that have content, in order.
func (img *Image) Sectors() []int { return slices.Sorted(maps.Keys(img.sectors)) }

// Read returns a copy of some bytes.
func (img *Image) Read(offset, size int) []byte { return img.appendTo(nil, offset, size) }

func (img *Image) appendTo(dst []byte, offset, size int) []byte {
	dst = append(dst, make([]byte, size)...)
	if offset < 0 || offset >= img.size {
		return dst
	}
	data := dst[len(dst)-size:]
	for start := offset - offset%SectorSize; start < offset+size; start += SectorSize {
		if sector, ok := img.sectors[start]; ok {
			copy(data[max(start-offset, 0):], sector[max(offset-start, 0):])
		}
	}
	return dst
}

// Write changes some bytes.
func (img *Image) Write(offset int, data []byte) {
	if offset < 0 || offset >= img.size {
		return
	}
	data = data[:min(len(data), img.size-offset)]
	for start := offset - offset%SectorSize; start < offset+len(data); start += SectorSize {
		sector := img.Read(start, SectorSize)
		copy(sector[max(offset-start, 0):], data[max(start-offset, 0):])
		img.sectors[start] = string(sector)
		if string(sector) == zeroSector {
			delete(img.sectors, start)
		}
	}
}

func (img *Image) holds(offset int, magic string) bool {
	return string(img.Read(offset, len(magic))) == magic
}

// Layout tells the images that one mkfs command made, and their mutants, from most others.
func (img *Image) Layout() uint64 {
	hash := fnv.New64a()
	for _, offset := range append(img.Sectors(), img.size) {
		hash.Write(binary.LittleEndian.AppendUint32(nil, uint32(offset)))
	}
	return hash.Sum64()
}

// Shapes groups the sectors by which of their words are zero. The sectors of a table, of a journal
// or of a file's data fall into a few groups, and each other structure has its own.
func (img *Image) Shapes() (groups [][]int) {
	index := map[uint64]int{}
	for _, offset := range img.Sectors() {
		var shape uint64
		for word := range SectorSize / 8 {
			if !strings.HasPrefix(zeroSector, img.sectors[offset][word*8:][:8]) {
				shape |= 1 << word
			}
		}
		if _, known := index[shape]; !known {
			index[shape] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[shape]] = append(groups[index[shape]], offset)
	}
	return groups
}

// Sparse returns the image as executor/src/pseudo/loop.c reads it: its size, then runs of content,
// each after its offset and length. A run goes on over up to maxGap zeros.
func (img *Image) Sparse(maxGap int) []byte {
	const piece = 64
	sparse := binary.LittleEndian.AppendUint32(make([]byte, 0, len(img.sectors)*SectorSize), uint32(img.size))
	start, end := 0, 0
	flush := func() {
		if end > start {
			sparse = binary.LittleEndian.AppendUint32(sparse, uint32(start))
			sparse = binary.LittleEndian.AppendUint32(sparse, uint32(end-start))
			sparse = img.appendTo(sparse, start, end-start)
		}
	}
	for _, offset := range img.Sectors() {
		sector := img.sectors[offset]
		for at := 0; at < SectorSize; at += piece {
			if sector[at:][:piece] == zeroSector[:piece] {
				continue
			}
			if end == start || offset+at > end+maxGap {
				flush()
				start = offset + at
			}
			end = min(offset+at+piece, img.size)
		}
	}
	flush()
	return sparse
}

// Changes returns the offsets of the words of 8 bytes in which two images differ, unless they are too many
// for one to be a mutant of the other.
func (img *Image) Changes(other *Image) (offsets []int, related bool) {
	const maxChanges = 256
	for offset, sector := range img.sectors {
		before := cmp.Or(other.sectors[offset], zeroSector)
		for at := 0; sector != before && at < SectorSize; at += 8 {
			if sector[at:][:8] != before[at:][:8] {
				offsets = append(offsets, offset+at)
			}
		}
		if len(offsets) > maxChanges {
			return nil, false
		}
	}
	return offsets, true
}
