package schedule

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"longtail/internal/cover"
	"longtail/internal/prog"
)

// CrashFilter keeps new programs from repeating known crashes. It is safe for concurrent use.
type CrashFilter struct {
	// byCall has the patterns of the crashes that each call has ended in. A change replaces a call's list.
	byCall []atomic.Pointer[[]*crashPattern]

	mu     sync.Mutex
	titles map[string]bool
}

// NewCrashFilter returns a filter that knows no crash.
func NewCrashFilter(target *prog.Target) *CrashFilter {
	return &CrashFilter{
		byCall: make([]atomic.Pointer[[]*crashPattern], len(target.Syscalls)),
		titles: map[string]bool{},
	}
}

// crashPattern is what all the programs that gave one crash in one call have had in common.
// It starts as all of one program, and each repeat wears it down towards the cause.
type crashPattern struct {
	title    string
	features []uint64
	crashed  float64
	// survived counts the programs that fit it and ran well.
	survived atomic.Int64
}

// A crash costs as much as a hundred programs, so the chance falls fast while the pattern predicts it.
// One that has been worn down too far is soon let through again, by the programs that survive.
func (c *crashPattern) chanceToRun() float64 {
	return float64(c.survived.Load()+1) / (4 * c.crashed * c.crashed)
}

func (c *crashPattern) fits(features []uint64) bool {
	return !slices.ContainsFunc(c.features, func(feature uint64) bool { return !cover.Contains(features, feature) })
}

// A guest whose memory is corrupt can make up titles without end.
const maxPatternsPerCall = 64

// culprit returns the call to blame for a crash that came in one call or, with -1, in none.
func culprit(p *prog.Prog, call int) int {
	if call < 0 {
		return subjectOf(p.Syscalls(), len(p.Calls)-1)
	}
	return call
}

// Learn takes a program that has crashed the kernel in one of its calls or, with -1, in none.
// It reports whether the title is new.
func (f *CrashFilter) Learn(title string, p *prog.Prog, call int) (isNew bool) {
	end := call + 1
	if call < 0 {
		end = len(p.Calls)
	}
	learned := &crashPattern{title: title, features: p.Features(end), crashed: 1}
	own := &f.byCall[p.Calls[culprit(p, call)].Meta.ID]
	f.mu.Lock()
	defer f.mu.Unlock()
	var patterns []*crashPattern
	for _, known := range listAt(own) {
		if known.title != title {
			patterns = append(patterns, known)
			continue
		}
		learned.features = cover.Intersect(known.features, learned.features)
		learned.crashed += known.crashed
		if len(learned.features) == len(known.features) {
			learned.survived.Store(known.survived.Load())
		}
	}
	patterns = append(patterns[max(len(patterns)+1-maxPatternsPerCall, 0):], learned)
	own.Store(&patterns)
	isNew = !f.titles[title]
	f.titles[title] = true
	return isNew
}

func listAt(place *atomic.Pointer[[]*crashPattern]) []*crashPattern {
	if patterns := place.Load(); patterns != nil {
		return *patterns
	}
	return nil
}

// Risks is the patterns that a program has been let through in spite of.
type Risks []*crashPattern

// Survived notes that the program has run well.
func (r Risks) Survived() {
	for _, pattern := range r {
		pattern.survived.Add(1)
	}
}

// Apply removes the calls at which a program would likely repeat a crash, and counts them.
func (f *CrashFilter) Apply(rnd *rand.Rand, p *prog.Prog) (risks Risks, removed int) {
	var features []uint64
	for i, c := range slices.Backward(p.Calls) {
		for _, pattern := range listAt(&f.byCall[c.Meta.ID]) {
			if features == nil {
				features = p.Features(len(p.Calls))
			}
			if !pattern.fits(features) || slices.Contains(risks, pattern) {
				continue
			}
			if rnd.Float64() >= pattern.chanceToRun() {
				p.RemoveCall(i)
				removed++
				break
			}
			risks = append(risks, pattern)
		}
	}
	return risks, removed
}
