package fuzz

import (
	"cmp"
	"math/bits"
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
)

// takeAny removes a random item: a queue that is never drained must not starve its oldest or newest.
func takeAny[T any](s *source, items *[]T) T {
	list, i := *items, s.rnd.IntN(len(*items))
	item := list[i]
	list[i], *items = list[len(list)-1], list[:len(list)-1]
	return item
}

// nextHint tries a waiting hint, or else traces an entry's comparisons. It returns nil if the area has neither.
func (s *source) nextHint(from origin) func() *exec.Request {
	a := from.area
	if len(a.hints) > 0 {
		h := takeAny(s, &a.hints)
		return func() *exec.Request { return s.attempt(h.prog.WithHint(h.call, h.hint), from) }
	}
	if len(a.unhinted) == 0 {
		return nil
	}
	e := takeAny(s, &a.unhinted)
	return func() *exec.Request {
		return &exec.Request{Prog: e.prog, Collect: exec.CollectComparisons, Tolerant: true, Done: func(result *exec.Result) {
			s.charge(from, e.prog, result)
			if e.call < len(result.Calls) {
				s.queueHints(a, e, result.Calls[e.call].Comparisons)
			} else if result.Status != exec.Refused {
				s.mu.Lock()
				defer s.mu.Unlock()
				a.unhinted = append(a.unhinted, e)
			}
		}}
	}
}

func (f *Fuzzer) queueHints(a *area, e *entry, comparisons []prog.Comparison) {
	// Most comparisons are the allocator's and the scheduler's, the same in every call. They soon
	// use up their tries, and are then dropped before the slow matching.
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
	hints := e.prog.Hints(e.call, comparisons)
	// A small operand is one that mutation would reach anyway, so wide ones go first.
	slices.SortStableFunc(hints, func(a, b prog.Hint) int { return cmp.Compare(rarity(b.Operand), rarity(a.Operand)) })

	f.mu.Lock()
	defer f.mu.Unlock()
	used := map[[2]uint64]bool{}
	for _, hint := range hints[:min(len(hints), hintsPerEntry)] {
		a.hints = append(a.hints, hinted{e, hint})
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

// rarity counts the changes between neighbouring bits: few for small, round and negative numbers.
func rarity(value uint64) int { return bits.OnesCount64(value ^ value>>1) }
