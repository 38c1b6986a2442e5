package strategy

import (
	"math/rand/v2"
	"slices"
	"sync"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/prog"
)

// hints traces a new entry's comparisons, and then puts their other operands in the place of its arguments.
type hints struct {
	env      *Env
	untraced perArea[backlog[*pool.Entry]]
	waiting  perArea[hintQueue]

	mu    sync.Mutex
	tries map[operand]uint8
}

const (
	// An argument can equal an operand by chance, so one comparison and value get a few tries.
	triesPerHint = 4
	// Past the rarest few dozen, operands are small numbers that mutation finds anyway.
	hintsPerEntry = 32
	// One trace can show a magic value, so new entries do not wait for old ones' hints to run out.
	hintsPerTrace = 3
)

// operand tells the cases of a switch apart. Where neither side is constant, values are endless, and count as 0.
type operand struct{ pc, value uint64 }

func operandOf(pc, value uint64, constant bool) operand {
	if !constant {
		value = 0
	}
	return operand{pc, value}
}

func newHints(env *Env) Strategy { return &hints{env: env, tries: map[operand]uint8{}} }

func (h *hints) Follow(area *schedule.Area, e *pool.Entry) {
	if h.env.Features.Comparisons {
		h.untraced.of(area).add(e)
	}
}

func (h *hints) Next(rnd *rand.Rand, area *schedule.Area) *Trial {
	first, second := h.apply, h.trace
	if rnd.IntN(hintsPerTrace+1) == 0 {
		first, second = second, first
	}
	if trial := first(rnd, area); trial != nil {
		return trial
	}
	return second(rnd, area)
}

func (h *hints) apply(_ *rand.Rand, area *schedule.Area) *Trial {
	next, ok := h.waiting.of(area).take()
	if !ok {
		return nil
	}
	return &Trial{Prog: next.Prog().WithHint(next.hint)}
}

func (h *hints) trace(rnd *rand.Rand, area *schedule.Area) *Trial {
	untraced := h.untraced.of(area)
	e, ok := untraced.take(rnd)
	if !ok {
		return nil
	}
	p := e.Prog()
	observe := func(result *exec.Result, _ []feedback.Finding) {
		if e.Call >= len(result.Calls) {
			if result.Status != exec.Refused {
				untraced.add(e)
			}
			return
		}
		if len(area.Mounts) > 0 {
			h.env.Generator.NoteComparisons(p, distinctComparisons(result.Calls...))
		}
		comparisons := h.untried(h.env.Relevant(distinctComparisons(result.Calls[e.Call])))
		h.queue(area, e, prog.BestHints(p.Hints(e.Call, comparisons), hintsPerEntry))
	}
	return &Trial{Prog: p, Exact: true, Use: ForComparisons, Observe: observe}
}

func distinctComparisons(calls ...exec.CallResult) (distinct []prog.Comparison) {
	seen := map[prog.Comparison]bool{}
	for _, call := range calls {
		for _, c := range call.Comparisons {
			if !seen[c] {
				seen[c] = true
				distinct = append(distinct, c)
			}
		}
	}
	return distinct
}

// Most comparisons are the allocator's and the scheduler's, the same in every call. They soon use up their
// tries, and are then dropped before the slow matching.
func (h *hints) untried(comparisons []prog.Comparison) []prog.Comparison {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(comparisons, func(c prog.Comparison) bool {
		return c.A == c.B || h.tries[operandOf(c.PC, c.A, c.Const)] >= triesPerHint
	})
}

func (h *hints) queue(area *schedule.Area, e *pool.Entry, best []prog.Hint) {
	used := map[operand]bool{}
	for _, hint := range best {
		h.waiting.of(area).add(hinted{e, hint})
		used[operandOf(hint.PC, hint.Operand, hint.Const)] = true
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for key := range used {
		h.tries[key] = min(h.tries[key]+1, triesPerHint)
	}
}

type hinted struct {
	*pool.Entry
	hint prog.Hint
}

// hintQueue gives out the hints with the rarest operands first.
type hintQueue struct {
	mu    sync.Mutex
	hints []hinted
}

// An area could not try more than this in an hour under emulation. The least promising are dropped.
const maxQueuedHints = 4096

func (q *hintQueue) add(h hinted) {
	q.mu.Lock()
	defer q.mu.Unlock()
	at, _ := slices.BinarySearchFunc(q.hints, h, func(a, b hinted) int { return a.hint.Promise() - b.hint.Promise() })
	q.hints = slices.Insert(q.hints, at, h)
	q.hints = q.hints[max(len(q.hints)-maxQueuedHints, 0):]
}

func (q *hintQueue) take() (h hinted, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.hints) == 0 {
		return h, false
	}
	h = q.hints[len(q.hints)-1]
	q.hints = q.hints[:len(q.hints)-1]
	return h, true
}
