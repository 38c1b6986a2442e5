package schedule

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"longtail/internal/fuzz/pool"
	"longtail/internal/prog"
)

// Area is some calls, with the programs that found something in them. It is safe for concurrent use.
type Area struct {
	Name string
	Arm  *Arm
	// Narrow is set if every new program is to start with one of its calls, however slow.
	Narrow bool
	// Mounts and Connects hold those of the calls that take an image, and that plug in a USB device.
	Mounts, Connects []*prog.Syscall

	// Explored and Triaged are the guest time spent on new programs and on their findings.
	Explored, Triaged Clock
	Execs, Blocks     atomic.Int64

	mu      sync.Mutex
	calls   []*prog.Syscall
	entries []*pool.Entry
	// claims lies apart from entries, so that choosing among a great many stays in the CPU's cache.
	claims []claim
}

// claim is an entry's claim to be mutated next, which falls with each time that it has been.
type claim struct{ worth, picks float32 }

// A new entry keeps most of its claim for its first few mutants.
const freePicks = 16

func (c claim) energy() float32 { return c.worth / (freePicks + c.picks) }

// Past this many calls, a program has built up as much state as most need.
const longEnough = 6

// This is about the cheapest program's time, so that noise in measuring one does not make it a favourite.
const leastCost = 0.002

// worth favours programs that found much, built up state and run fast.
func worth(e *pool.Entry) float64 {
	length := float64(min(len(e.Calls), longEnough))
	return math.Log2(float64(2+e.NewEdges)) * length * length / (e.Cost.Seconds() + leastCost)
}

// Add puts an entry among those that are mutated. Its worth is multiplied by favour.
func (a *Area) Add(e *pool.Entry, favour float64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.entries = append(a.entries, e)
	a.claims = append(a.claims, claim{worth: float32(favour * worth(e))})
}

func (a *Area) remove(e *pool.Entry) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := slices.Index(a.entries, e)
	a.entries = slices.Delete(a.entries, i, i+1)
	a.claims = slices.Delete(a.claims, i, i+1)
}

// Len counts the entries.
func (a *Area) Len() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.entries)
}

// contestants is how many entries are drawn to pick one: a tournament needs no table of weights.
// Half are from the newest entries, which is where the search is moving.
const contestants, newest = 8, 1024

// Pick returns the entry to mutate next, or nil if there is none.
func (a *Area) Pick(rnd *rand.Rand) *pool.Entry {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.claims) == 0 {
		return nil
	}
	best := rnd.IntN(len(a.claims))
	for i := 1; i < contestants; i++ {
		among := len(a.claims)
		if i%2 == 1 {
			among = min(among, newest)
		}
		other := len(a.claims) - 1 - rnd.IntN(among)
		if a.claims[other].energy() > a.claims[best].energy() {
			best = other
		}
	}
	a.claims[best].picks++
	return a.entries[best]
}

// AddCall lets new programs start with a call.
func (a *Area) AddCall(call *prog.Syscall) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Contains(a.calls, call) {
		a.calls = append(a.calls, call)
	}
}

// Call returns any of the area's calls, or nil if it has none.
func (a *Area) Call(rnd *rand.Rand) *prog.Syscall {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.calls) == 0 {
		return nil
	}
	return a.calls[rnd.IntN(len(a.calls))]
}
