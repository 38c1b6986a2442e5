package cover

import (
	"math/bits"
	"runtime"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Set is a flat table of 32-bit values, safe for concurrent use. Only the low setBits of a value
// count, which keeps apart all addresses of a kernel with up to 256 MiB of code.
type Set struct {
	// words lies outside Go's heap, so that a page takes memory only once it is written. It lasts as long
	// as the Set, which each use must keep alive.
	words *table
	count atomic.Int64
}

const setBits = 28

// table has a fixed length, so that a lookup needs no check of its bounds.
type table [1 << setBits / 64]atomic.Uint64

func (t *table) word(value uint32) *atomic.Uint64 { return &t[value%(1<<setBits)/64] }

func (t *table) has(value uint32) bool { return t.word(value).Load()>>(value%64)&1 != 0 }

// Key is the part of a block's address that counts.
func Key(block uint64) uint32 { return uint32(block % (1 << setBits)) }

// NewSet returns an empty set.
func NewSet() *Set {
	memory, err := unix.Mmap(-1, 0, int(unsafe.Sizeof(table{})), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		panic("out of memory: " + err.Error())
	}
	s := &Set{words: (*table)(unsafe.Pointer(&memory[0]))}
	runtime.AddCleanup(s, func(memory []byte) { _ = unix.Munmap(memory) }, memory)
	return s
}

// Has reports whether a value is there.
func (s *Set) Has(value uint32) bool {
	has := s.words.has(value)
	runtime.KeepAlive(s)
	return has
}

// Add reports whether the value is new.
func (s *Set) Add(value uint32) bool {
	// Nearly every value is known, and a plain read is much cheaper than a locked write.
	bit := uint64(1) << (value % 64)
	isNew := !s.words.has(value) && s.words.word(value).Or(bit)&bit == 0
	if isNew {
		s.count.Add(1)
	}
	return isNew
}

// Remove takes a value out, and reports whether it was there.
func (s *Set) Remove(value uint32) bool {
	bit := uint64(1) << (value % 64)
	wasThere := s.words.has(value) && s.words.word(value).And(^bit)&bit != 0
	if wasThere {
		s.count.Add(-1)
	}
	return wasThere
}

// Len returns the number of values.
func (s *Set) Len() int { return int(s.count.Load()) }

// Values returns the values, cut to the bits that count, in rising order.
func (s *Set) Values() []uint32 {
	defer runtime.KeepAlive(s)
	values := make([]uint32, 0, s.Len())
	for i := range s.words {
		for word := s.words[i].Load(); word != 0; word &= word - 1 {
			values = append(values, uint32(i*64+bits.TrailingZeros64(word)))
		}
	}
	return values
}
