package fuzz

import (
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
)

// witnesses notes, for each block, the first few stored programs that reach it. A program's whole coverage
// would take hundreds of times the room. The nth set holds the blocks that have over n such programs.
type witnesses [3]*cover.Set

func newWitnesses() (w witnesses) {
	for i := range w {
		w[i] = cover.NewSet()
	}
	return w
}

// wanted returns those of a result's blocks that have room for another program.
func (w witnesses) wanted(result *exec.Result) (keys []uint32) {
	for _, call := range result.Calls {
		for _, block := range call.Trace {
			if key := cover.Key(block); !w[len(w)-1].Has(key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// add counts one more program for each block, and returns those that had room.
func (w witnesses) add(keys []uint32) []uint32 {
	return slices.DeleteFunc(keys, func(key uint32) bool {
		return !slices.ContainsFunc(w[:], func(set *cover.Set) bool { return set.Add(key) })
	})
}
