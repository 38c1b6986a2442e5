package fsimage

import (
	"encoding/binary"
	"iter"
	"slices"
)

// Field is a number in an image.
type Field struct {
	Offset, Width int
	BigEndian     bool
}

func le(offset, width int) Field { return Field{offset, width, false} }

func be(offset, width int) Field { return Field{offset, width, true} }

func decode(data []byte, bigEndian bool) uint64 {
	var word [8]byte
	if bigEndian {
		copy(word[8-len(data):], data)
		return binary.BigEndian.Uint64(word[:])
	}
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// Get returns a field's value.
func (img *Image) Get(f Field) uint64 { return decode(img.Read(f.Offset, f.Width), f.BigEndian) }

func (img *Image) number(f Field) int { return int(img.Get(f)) }

// Set gives a field the low bytes of a value.
func (img *Image) Set(f Field, value uint64) {
	data := binary.LittleEndian.AppendUint64(nil, value)[:f.Width]
	if f.BigEndian {
		slices.Reverse(data)
	}
	img.Write(f.Offset, data)
}

// Numbers yields every way to read the content as a number of 2, 4 or 8 bytes that is not 0.
// Packed formats align theirs only to 2 bytes.
func (img *Image) Numbers() iter.Seq2[Field, uint64] {
	return func(yield func(Field, uint64) bool) {
		for _, offset := range img.Sectors() {
			sector := []byte(img.sectors[offset])
			for at := 0; at < SectorSize; at += 2 {
				for width := 2; width <= 8 && at+width <= SectorSize; width *= 2 {
					data := sector[at:][:width]
					value := decode(data, false)
					if value == 0 {
						continue
					}
					if !yield(le(offset+at, width), value) || !yield(be(offset+at, width), decode(data, true)) {
						return
					}
				}
			}
		}
	}
}
