package cover

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
)

func TestSetAgreesWithAMap(t *testing.T) {
	rnd, set, want := rand.New(rand.NewPCG(1, 0)), NewSet(), map[uint32]bool{}
	for range 20000 {
		// These lie on both sides of 0 and of a few other places, and differ in the bits that do not count.
		value := rnd.Uint32N(16)<<setBits + rnd.Uint32N(4)<<16 + rnd.Uint32N(256) - 128
		key := Key(uint64(value))
		if set.Has(value) != want[key] {
			t.Fatalf("Has(%#x) is %v", value, !want[key])
		}
		if rnd.IntN(3) == 0 {
			if set.Remove(value) != want[key] {
				t.Fatalf("Remove(%#x) is %v", value, !want[key])
			}
			delete(want, key)
		} else {
			if set.Add(value) == want[key] {
				t.Fatalf("Add(%#x) is %v", value, want[key])
			}
			want[key] = true
		}
	}
	if got := set.Values(); set.Len() != len(want) || !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
		t.Errorf("%d values, counted as %d, want %d", len(got), set.Len(), len(want))
	}
}

func TestEachValueIsNewToOneGuest(t *testing.T) {
	const places = 1000
	set := NewSet()
	var added atomic.Int64
	var guests sync.WaitGroup
	for guest := range uint32(8) {
		guests.Go(func() {
			for place := range uint32(places) {
				if set.Add(place<<16 + guest/2) {
					added.Add(1)
				}
			}
		})
	}
	guests.Wait()
	if added.Load() != 4*places || len(set.Values()) != 4*places {
		t.Errorf("%d were new, and %d are there", added.Load(), len(set.Values()))
	}
}

func TestKeepAgreesWithEdges(t *testing.T) {
	rnd := rand.New(rand.NewPCG(1, 0))
	trace := make([]uint64, 5000)
	for i := range trace {
		trace[i] = 0xffffffff81000000 + rnd.Uint64N(1<<16)
	}
	wanted := slices.Compact(slices.Sorted(slices.Values(Edges(trace))))
	want := Intersect(wanted, Edges(trace[:2000]))
	if got := Keep(wanted, trace[:2000]); len(want) == 0 || !slices.Equal(got, want) {
		t.Errorf("%d edges are kept, want %d", len(got), len(want))
	}
}
