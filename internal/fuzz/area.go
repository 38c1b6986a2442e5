package fuzz

import (
	"crypto/sha1"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/prog"
)

// An area is the calls of one description file, with the programs that found something in them.
// Time is shared by area, so that a small driver is not drowned by the thousands of programs that
// a network stack yields. Each file system that has images is an area too, and so is USB.
type area struct {
	*sharing
	index int
	name  string
	// goal is set for one of a goal's areas, whose programs are from any file.
	goal  *goal
	calls []*prog.Syscall
	// mounts and connects hold those of the calls that take an image, and that plug in a USB device.
	mounts, connects []*prog.Syscall
	entries          []*entry
	// turns lies apart from entries, so that choosing among a great many stays in the CPU's cache.
	turns []turn
	// explored and triaged are the guest time spent on new programs and on their findings.
	explored, triaged time.Duration
	execs, blocks     int64
	// Each new entry waits for its comparisons to be traced, its allocations to be failed and its call to be raced.
	unhinted  []*entry
	hints     hintQueue
	faults    []fault
	rivalries []rivalry
}

// sharing divides time among some areas, and among the strategies within them.
type sharing struct{ byArea, byStrategy *bandit }

// entry is a corpus program and the call that it is kept for.
type entry struct {
	// prog parses a stored program when it is wanted, which in a large corpus most seldom are.
	prog func() *prog.Prog
	call int

	// The rest says what a program must do to take its place. A goal's entries have none of it.
	area   *area
	hash   [sha1.Size]byte
	edges  []uint32
	length int
	cost   time.Duration
	// retired is guarded by Fuzzer.keeping.
	retired bool
}

// turn is an entry's claim to be mutated next, which falls with each time that it has been.
type turn struct {
	worth, picks float32
}

// Half of the time is split by weight: a deep bug gives no sign of itself until it is hit.
const areaFloor = 0.5

func areaName(call *prog.Syscall) string {
	switch {
	case len(call.Images) > 0:
		_, variant, _ := strings.Cut(call.Name, "$")
		return "image " + variant
	case strings.HasPrefix(call.CallName, "syz_usb_"):
		return "USB devices"
	}
	return call.File
}

// areaFor returns the area of a program that is kept for one of its calls.
func (f *Fuzzer) areaFor(calls []*prog.Syscall, call int) *area {
	return f.areaOf[areaName(calls[subjectOf(calls, call)])]
}

func (f *Fuzzer) addToArea(call *prog.Syscall) {
	name := areaName(call)
	a := f.areaOf[name]
	if a == nil {
		a = &area{sharing: &f.sharing, index: len(f.areas), name: name}
		f.areas, f.areaOf[name] = append(f.areas, a), a
	}
	if f.generator.Weight(call) == 0 {
		return
	}
	a.calls = append(a.calls, call)
	if len(call.Images) > 0 {
		a.mounts = append(a.mounts, call)
	}
	if call.CallName == prog.USBConnect {
		a.connects = append(a.connects, call)
	}
}

// Most of the kernel's open bugs lie in file systems and in drivers of USB devices, and one bug is the
// best sign of another nearby.
const imageWeight, usbWeight, weightPerCrash, maxWeight = 4, 16, 1, 32

func (a *area) firstWeight() float64 {
	switch {
	case len(a.mounts) > 0:
		return imageWeight
	case len(a.connects) > 0:
		return usbWeight
	}
	return 1
}

// favour gives an area more of the time, for a new crash. The caller holds the lock.
func (a *area) favour() {
	if a != nil {
		weight := &a.byArea.arms[a.index].weight
		*weight = min(*weight+weightPerCrash, maxWeight)
	}
}

// worth favours programs that found much, built up state and run fast.
func worth(signal corpus.Signal, calls int) float32 {
	return float32(math.Log2(float64(2+len(signal.Edges))) * math.Pow(float64(min(calls, 6)), 2) / (signal.Cost.Seconds() + 0.002))
}

func (t turn) energy() float32 { return t.worth / (16 + t.picks) }

// contestants is how many entries are drawn to pick one: a tournament needs no table of weights.
// Half are from the newest entries, which is where the search is moving.
const contestants, newest = 8, 1024

func (a *area) pick(rnd *rand.Rand) *entry {
	best := rnd.IntN(len(a.turns))
	for i := 1; i < contestants; i++ {
		among := len(a.turns)
		if i%2 == 1 {
			among = min(among, newest)
		}
		if other := len(a.turns) - 1 - rnd.IntN(among); a.turns[other].energy() > a.turns[best].energy() {
			best = other
		}
	}
	a.turns[best].picks++
	return a.entries[best]
}

// admit puts a program among those that are mutated. The caller holds the lock.
func (f *Fuzzer) admit(program func() *prog.Prog, hash [sha1.Size]byte, calls []*prog.Syscall, signal corpus.Signal) *entry {
	call := calls[signal.Call]
	e := &entry{prog: program, call: signal.Call, hash: hash, edges: signal.Edges, length: len(calls), cost: signal.Cost}
	for _, edge := range signal.Edges {
		f.kept.Add(edge)
	}
	state := &f.calls[call.ID]
	state.Covered, state.Inputs, state.Coverage, state.entries = true, state.Inputs+1, state.Coverage+len(signal.Edges), append(state.entries, e)
	e.area = f.areaFor(calls, signal.Call)
	e.area.add(e, worth(signal, len(calls)))
	return e
}

func (a *area) add(e *entry, worth float32) {
	a.entries, a.turns = append(a.entries, e), append(a.turns, turn{worth: worth})
}

func (f *Fuzzer) enter(a *area, e *entry, worth float32) {
	a.add(e, worth)
	f.followUp(a, e)
}

func (f *Fuzzer) followUp(a *area, e *entry) {
	if f.cfg.Features.Comparisons {
		a.unhinted = append(a.unhinted, e)
	}
	// It takes a maker, a set-up and the call itself.
	if e.call >= 2 {
		a.rivalries = append(a.rivalries, rivalry{e, 0})
	}
	if f.cfg.Features.Faults {
		a.faults = append(a.faults, fault{e, 1})
	}
}
