// Package seed finds ways to the calls that fuzzing alone rarely makes work.
package seed

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Example is a short program that shows the way to its last call.
type Example struct {
	Calls []*prog.Syscall
	// Succeeded is set if that call has, or most likely has, returned without an error.
	Succeeded bool
	// cut is set if calls have been dropped untested, which the success may have needed.
	cut bool
	// Prog returns nil if a stored program no longer parses.
	Prog func() *prog.Prog
}

func (e *Example) last() *prog.Syscall { return e.Calls[len(e.Calls)-1] }

// cost orders examples: those that worked first, and then the shortest.
func (e *Example) cost() int {
	switch {
	case !e.Succeeded:
		return len(e.Calls) + 2*maxExampleCalls
	case e.cut:
		return len(e.Calls) + maxExampleCalls
	}
	return len(e.Calls)
}

// Index holds the best examples of each call, and which calls must come before which. It is safe
// for concurrent use.
type Index struct {
	target *prog.Target
	byFile map[string][]*prog.Syscall

	mu       sync.RWMutex
	examples map[*prog.Syscall][]*Example
	// makers lists, by the name of a resource, the calls that have really made one or a descendant.
	makers map[string][]*prog.Syscall
	// before counts, by the name of a call without its variant, the steps that it has needed.
	before map[string]map[*prog.Syscall]int
}

const (
	examplesPerCall = 8
	// A longer example leaves no room in a program, or in a prompt.
	maxExampleCalls, maxExampleBytes = 10, 16 << 10
)

// NewIndex returns an empty index.
func NewIndex(target *prog.Target) *Index {
	byFile := map[string][]*prog.Syscall{}
	for _, call := range target.Syscalls {
		byFile[call.File] = append(byFile[call.File], call)
	}
	return &Index{
		target: target, byFile: byFile, examples: map[*prog.Syscall][]*Example{},
		makers: map[string][]*prog.Syscall{}, before: map[string]map[*prog.Syscall]int{},
	}
}

// Learn takes a minimised program, the index of the call that it is kept for, and whether that call
// succeeded. Each earlier call stayed because it changed what that one did.
func (x *Index) Learn(text string, calls []*prog.Syscall, kept int, succeeded bool) {
	if kept >= maxExampleCalls || len(text) > maxExampleBytes {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, step := range calls[:kept] {
		if !x.feeds(step, calls[kept]) {
			x.addStep(step, calls[kept].CallName)
		}
	}
	x.addStored(text, calls, kept, succeeded)
}

// Add takes a program as an example of each of its calls. Of those that come before others, the ones
// whose resources are taken were most likely kept because they succeed, unless they lack resources themselves.
func (x *Index) Add(text string, calls []*prog.Syscall) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := 0; i < min(len(calls), maxExampleCalls) && len(text) <= maxExampleBytes; i++ {
		taken := slices.ContainsFunc(calls[i+1:], func(later *prog.Syscall) bool { return x.feeds(calls[i], later) })
		x.addStored(text, calls, i, taken && x.HasResources(calls, i))
	}
}

func (x *Index) addStored(text string, calls []*prog.Syscall, kept int, succeeded bool) {
	x.add(&Example{Calls: calls[:kept+1], Succeeded: succeeded, Prog: sync.OnceValue(func() *prog.Prog {
		p, err := x.target.Parse(text, prog.Lenient)
		if err != nil {
			return nil
		}
		return p.Filter(func(i int) bool { return i <= kept }).WithoutProps()
	})})
}

// feeds reports whether one call makes a resource that another takes.
func (x *Index) feeds(maker, taker *prog.Syscall) bool {
	return slices.ContainsFunc(x.target.Makes(maker), func(made *prog.Resource) bool {
		return slices.ContainsFunc(x.target.Takes(taker),
			func(taken *prog.Resource) bool { return made.Is(taken.Name) })
	})
}

// HasResources reports whether a call that needs resources comes after one that makes any. If not, it has most likely
// failed.
func (x *Index) HasResources(calls []*prog.Syscall, call int) bool {
	return len(x.target.Needs(calls[call])) == 0 ||
		slices.ContainsFunc(calls[:call], func(maker *prog.Syscall) bool { return x.feeds(maker, calls[call]) })
}

// AddStep notes that a call can be a step on the way to the variants of another.
func (x *Index) AddStep(step *prog.Syscall, callName string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.addStep(step, callName)
}

func (x *Index) addStep(step *prog.Syscall, callName string) {
	if x.before[callName] == nil {
		x.before[callName] = map[*prog.Syscall]int{}
	}
	x.before[callName][step]++
}

// addWorking takes a program one of whose calls has just succeeded.
func (x *Index) addWorking(whole *prog.Prog, call int, result *exec.Result) {
	if p := whole.WayTo(call, func(i int) bool {
		return result.Calls[i].Succeeded()
	}); len(p.Calls) <= maxExampleCalls {
		x.mu.Lock()
		defer x.mu.Unlock()
		x.add(&Example{
			Calls: p.Syscalls(), Succeeded: true, cut: len(p.Calls) <= call, Prog: func() *prog.Prog { return p },
		})
	}
}

func (x *Index) add(e *Example) {
	call := e.last()
	known := x.examples[call]
	if e.Succeeded && (len(known) == 0 || !known[0].Succeeded) {
		for _, made := range x.target.Makes(call) {
			for _, kind := range made.Lineage {
				x.makers[kind] = append(x.makers[kind], call)
			}
		}
	}
	// Readers keep the old list, so it is not changed in place.
	if at, _ := slices.BinarySearchFunc(known, e.cost(),
		func(other *Example, cost int) int { return other.cost() - cost }); at < examplesPerCall {
		x.examples[call] = slices.Concat(known[:at], []*Example{e}, known[at:min(len(known), examplesPerCall-1)])
	}
}

// examplesOf returns a call's examples, best first.
func (x *Index) examplesOf(call *prog.Syscall) []*Example {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.examples[call]
}

func (x *Index) makersOf(kind string) []*prog.Syscall {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.makers[kind]
}

// stepsBefore returns the calls that a call's variants have needed, the most needed first.
func (x *Index) stepsBefore(call *prog.Syscall) []*prog.Syscall {
	x.mu.RLock()
	defer x.mu.RUnlock()
	counts := x.before[call.CallName]
	return slices.SortedFunc(maps.Keys(counts), func(a, b *prog.Syscall) int {
		return cmp.Or(counts[b]-counts[a], a.ID-b.ID)
	})
}

// working returns a program in which one of the calls has succeeded, or nil.
func (x *Index) working(rnd *rand.Rand, calls []*prog.Syscall) *prog.Prog {
	const draws = 8
	for i := 0; i < draws && len(calls) > 0; i++ {
		if examples := x.examplesOf(pick(rnd, calls)); len(examples) > 0 {
			// The smaller of two draws leans to the best.
			if e := examples[min(rnd.IntN(len(examples)), rnd.IntN(len(examples)))]; e.Succeeded {
				return e.Prog()
			}
		}
	}
	return nil
}

func pick[T any](rnd *rand.Rand, items []T) T { return items[rnd.IntN(len(items))] }
