// Package cover holds the feedback that tells one run of a call from another.
package cover

import (
	"hash/crc32"
	"slices"
)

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
	// Nearly every value is known, and Has is inlined.
	for _, pc := range trace {
		if e := edge(previous, pc); !s.Has(e) && s.Add(e) {
			newEdges = append(newEdges, e)
		}
		// Edges are hashes, so the way into a new block can look like a known one.
		if !blocks.Has(uint32(pc)) && blocks.Add(uint32(pc)) {
			newBlocks++
		}
		previous = pc
	}
	return newEdges, newBlocks
}

// AddBlocks adds the blocks of a trace.
func (s *Set) AddBlocks(trace []uint64) {
	for _, pc := range trace {
		if !s.Has(uint32(pc)) {
			s.Add(uint32(pc))
		}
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
	// Few of a trace's edges are wanted, and their low bits rule out most others with no search.
	const lowValues = 1 << 12
	var mayBeWanted [lowValues]bool
	for _, e := range edges {
		mayBeWanted[e%lowValues] = true
	}
	found := make([]bool, len(edges))
	var previous uint64
	for _, pc := range trace {
		if e := edge(previous, pc); mayBeWanted[e%lowValues] {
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
