package pool

import (
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
)

// coveringPrograms notes, for each block, the first few stored programs that reach it. A program's whole
// coverage would take hundreds of times the room. The nth set holds the blocks that have over n such programs.
type coveringPrograms [3]*cover.Set

func newCoveringPrograms() (sets coveringPrograms) {
	for i := range sets {
		sets[i] = cover.NewSet()
	}
	return sets
}

// BlocksToStore returns those of a result's blocks that have room for another covering program.
func (p *Pool) BlocksToStore(result *exec.Result) (keys []uint32) {
	full := p.covering[len(p.covering)-1]
	for _, call := range result.Calls {
		for _, block := range call.Trace {
			if key := cover.Key(block); !full.Has(key) {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// add counts one more program for each block, and returns those that had room.
func (sets coveringPrograms) add(keys []uint32) []uint32 {
	return slices.DeleteFunc(slices.Clone(keys), func(key uint32) bool {
		return !slices.ContainsFunc(sets[:], func(set *cover.Set) bool { return set.Add(key) })
	})
}
