// Package cover holds the feedback that tells one run of a call from another.
package cover

import (
	"hash/crc32"
	"math/bits"
	"slices"
	"sync/atomic"
)

// Set is a flat table of 32-bit values, safe for concurrent use. Only the low setBits of a value
// count, which keeps apart all addresses of a kernel with up to 256 MiB of code. Its pages take
// memory only once they are touched.
type Set struct {
	words []atomic.Uint64
	count atomic.Int64
}

const setBits = 28

// Key is the part of a block's address that counts.
func Key(block uint64) uint32 { return uint32(block % (1 << setBits)) }

// NewSet returns an empty set.
func NewSet() *Set { return &Set{words: make([]atomic.Uint64, 1<<setBits/64)} }

func (s *Set) place(value uint32) (*atomic.Uint64, uint64) {
	return &s.words[value%(1<<setBits)/64], 1 << (value % 64)
}

// Add reports whether the value is new.
func (s *Set) Add(value uint32) bool {
	word, bit := s.place(value)
	// Nearly every value is known, and a plain read is much cheaper than a locked write.
	return word.Load()&bit == 0 && s.insert(word, bit)
}

// Has reports whether a value is there.
func (s *Set) Has(value uint32) bool {
	word, bit := s.place(value)
	return word.Load()&bit != 0
}

func (s *Set) insert(word *atomic.Uint64, bit uint64) bool {
	if word.Or(bit)&bit != 0 {
		return false
	}
	s.count.Add(1)
	return true
}

// Remove takes a value out, and reports whether it was there.
func (s *Set) Remove(value uint32) bool {
	word, bit := s.place(value)
	if word.Load()&bit == 0 || word.And(^bit)&bit == 0 {
		return false
	}
	s.count.Add(-1)
	return true
}

// Len returns the number of values.
func (s *Set) Len() int { return int(s.count.Load()) }

// Values returns the values, cut to the bits that count, in rising order.
func (s *Set) Values() []uint32 {
	values := make([]uint32, 0, s.Len())
	for i := range s.words {
		for word := s.words[i].Load(); word != 0; word &= word - 1 {
			values = append(values, uint32(i*64+bits.TrailingZeros64(word)))
		}
	}
	return values
}

// edge names the step from one block to the next. Only the low 12 bits depend on the first, so the
// edges of one function stay close together in a Set, and in the CPU's cache.
func edge(from, to uint64) uint32 { return uint32(to) ^ uint32(from)*0x9e3779b1>>20 }

// Edges returns the edges of a trace, in its order.
func Edges(trace []uint64) []uint32 {
	edges := make([]uint32, len(trace))
	var previous uint64
	for i, pc := range trace {
		edges[i] = edge(previous, pc)
		previous = pc
	}
	return edges
}

// AddTrace adds a call's edges to the set and its blocks to blocks, and returns what was new.
func (s *Set) AddTrace(trace []uint64, blocks *Set) (newEdges []uint32, newBlocks int) {
	var previous uint64
	for _, pc := range trace {
		if e := edge(previous, pc); s.Add(e) {
			newEdges = append(newEdges, e)
		}
		// Edges are hashes, so the way into a new block can look like a known one.
		if blocks.Add(uint32(pc)) {
			newBlocks++
		}
		previous = pc
	}
	return newEdges, newBlocks
}

// AddBlocks adds the blocks of a trace.
func (s *Set) AddBlocks(trace []uint64) {
	for _, pc := range trace {
		s.Add(uint32(pc))
	}
}

// AddEdges is AddTrace for edges that an executor has made.
func (s *Set) AddEdges(edges []uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(edges), func(e uint32) bool { return !s.Add(e) })
}

// Intersect returns those of the edges, or blocks, that others holds.
func Intersect[T uint32 | uint64](edges, others []T) []T {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Clone(edges), func(e T) bool { return !Contains(others, e) })
}

// Without returns those of the edges that the sorted others lack.
func Without(edges, others []uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(edges), func(e uint32) bool { return Contains(others, e) })
}

// Contains reports whether sorted values hold one.
func Contains[T uint32 | uint64](sorted []T, value T) bool {
	_, found := slices.BinarySearch(sorted, value)
	return found
}

// Keep returns those of the sorted edges that the trace holds.
func Keep(edges []uint32, trace []uint64) []uint32 {
	if len(edges) == 0 {
		return nil
	}
	found := make([]bool, len(edges))
	var previous uint64
	for _, pc := range trace {
		if e := edge(previous, pc); e >= edges[0] && e <= edges[len(edges)-1] {
			if i, ok := slices.BinarySearch(edges, e); ok {
				found[i] = true
			}
		}
		previous = pc
	}
	var kept []uint32
	for i, e := range edges {
		if found[i] {
			kept = append(kept, e)
		}
	}
	return kept
}

// ErrnoTrace stands in for a call's trace on a kernel without KCOV: one block for each outcome.
func ErrnoTrace(call string, errno int) []uint64 {
	return []uint64{uint64(crc32.Update(uint32(errno), crc32.IEEETable, []byte(call)))}
}

// Blocks returns the distinct blocks of a trace, in rising order.
func Blocks(trace []uint64) []uint64 { return slices.Compact(slices.Sorted(slices.Values(trace))) }
