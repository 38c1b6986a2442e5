package fuzz

import (
	"maps"
	"slices"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// hinted is a hint that waits for its turn.
type hinted struct {
	*entry
	hint prog.Hint
}

const (
	// An argument can equal an operand by chance, so one comparison and value get a few tries.
	triesPerHint  = 4
	hintsPerEntry = 32
	// One trace can show a magic value, so new entries do not wait for old ones' hints to run out.
	hintsPerTrace = 3
)

// hintQueue gives out the hints with the rarest operands first.
type hintQueue []hinted

// Past this many, the least promising hints are dropped.
const maxQueuedHints = 4096

func (q *hintQueue) add(h hinted) {
	at, _ := slices.BinarySearchFunc(*q, h, func(a, b hinted) int { return a.hint.Promise() - b.hint.Promise() })
	*q = slices.Insert(*q, at, h)
	*q = (*q)[max(len(*q)-maxQueuedHints, 0):]
}

func (q *hintQueue) take() hinted {
	h := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return h
}

// takeAny removes a random item: a queue that is never drained must not starve its oldest or newest.
func takeAny[T any](s *source, items *[]T) T {
	list, i := *items, s.rnd.IntN(len(*items))
	item := list[i]
	list[i], *items = list[len(list)-1], list[:len(list)-1]
	return item
}

// nextHint traces a new entry's comparisons, or tries a waiting hint. It returns nil if the area has neither.
func (s *source) nextHint(from origin) func() *exec.Request {
	a := from.area
	if len(a.hints) > 0 && (len(a.unhinted) == 0 || s.rnd.IntN(hintsPerTrace+1) > 0) {
		h := a.hints.take()
		return func() *exec.Request { return s.attempt(h.prog().WithHint(h.hint), from) }
	}
	if len(a.unhinted) == 0 {
		return nil
	}
	e := takeAny(s, &a.unhinted)
	return func() *exec.Request {
		return &exec.Request{Prog: e.prog(), Collect: exec.CollectComparisons, Tolerant: true, Done: func(result *exec.Result) {
			s.charge(from, e.prog(), result)
			if e.call < len(result.Calls) {
				s.noteImageComparisons(a, e.prog(), result)
				s.queueHints(a, e, result.Calls[e.call].Comparisons)
			} else if result.Status != exec.Refused {
				s.mu.Lock()
				defer s.mu.Unlock()
				a.unhinted = append(a.unhinted, e)
			}
		}}
	}
}

func (f *Fuzzer) noteImageComparisons(a *area, p *prog.Prog, result *exec.Result) {
	if len(a.mounts) == 0 {
		return
	}
	distinct := map[prog.Comparison]bool{}
	for _, call := range result.Calls {
		for _, c := range call.Comparisons {
			distinct[c] = true
		}
	}
	f.generator.NoteComparisons(p, slices.Collect(maps.Keys(distinct)))
}

func (f *Fuzzer) queueHints(a *area, e *entry, comparisons []prog.Comparison) {
	// Most comparisons are the allocator's and the scheduler's, the same in every call. They soon
	// use up their tries, and are then dropped before the slow matching.
	if a.goal != nil {
		comparisons = f.focus.nearComparisons(comparisons)
	}
	f.mu.Lock()
	distinct := map[prog.Comparison]bool{}
	comparisons = slices.DeleteFunc(comparisons, func(c prog.Comparison) bool {
		if c.A == c.B || distinct[c] || f.hinted[hintKey(c.PC, c.A, c.Const)] >= triesPerHint {
			return true
		}
		distinct[c] = true
		return false
	})
	f.mu.Unlock()
	hints := prog.BestHints(e.prog().Hints(e.call, comparisons), hintsPerEntry)

	f.mu.Lock()
	defer f.mu.Unlock()
	used := map[[2]uint64]bool{}
	for _, hint := range hints {
		a.hints.add(hinted{e, hint})
		used[hintKey(hint.PC, hint.Operand, hint.Const)] = true
	}
	for key := range used {
		f.hinted[key] = min(f.hinted[key]+1, triesPerHint)
	}
}

// hintKey tells the cases of a switch apart. Where neither side is constant, values are endless.
func hintKey(pc, operand uint64, constant bool) [2]uint64 {
	if !constant {
		operand = 0
	}
	return [2]uint64{pc, operand}
}
