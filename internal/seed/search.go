package seed

import (
	"fmt"
	"slices"

	"longtail/internal/prog"
)

// Reference is a program that helps to write one for another call, and why.
type Reference struct {
	Prog *prog.Prog
	Why  string
}

// Search returns up to limit references for a call: its own examples, programs that made its
// resources, programs for calls like it, and programs for the steps that such calls have needed.
func (x *Index) Search(call *prog.Syscall, limit int) (found []Reference) {
	seen := map[string]bool{}
	// take adds the best example among those of some calls.
	take := func(calls []*prog.Syscall, why func(*Example) string) {
		var best *Example
		for _, each := range calls {
			for _, e := range x.examplesOf(each) {
				if (best == nil || e.cost() < best.cost()) && e.Prog() != nil && !seen[e.Prog().Text()] {
					best = e
				}
			}
		}
		if best != nil && len(found) < limit {
			seen[best.Prog().Text()], found = true, append(found, Reference{best.Prog(), why(best)})
		}
	}
	outcome := func(e *Example) string {
		if e.Succeeded {
			return e.last().Name + " succeeds in it"
		}
		return e.last().Name + " is made in it"
	}
	steps := x.stepsBefore(call)
	for before := -1; before < len(found) && len(found) < limit; {
		before = len(found)
		take([]*prog.Syscall{call}, outcome)
		for _, need := range x.target.Takes(call) {
			take(x.makersOf(need.Name), func(e *Example) string {
				return fmt.Sprintf("%s makes %s in it", e.last().Name, need.Name)
			})
		}
		take(x.siblings(call), func(e *Example) string {
			return outcome(e) + ", a call of the same kind on the same resources"
		})
		take(steps[:min(len(steps), 1)], func(e *Example) string {
			return fmt.Sprintf("%s, a step that %s has needed before", outcome(e), call.CallName)
		})
	}
	return found
}

// siblings returns the other calls of a call's file that need the same resources.
func (x *Index) siblings(call *prog.Syscall) []*prog.Syscall {
	needs := x.target.Needs(call)
	return slices.DeleteFunc(slices.Clone(x.byFile[call.File]), func(other *prog.Syscall) bool {
		return other == call || len(needs) == 0 && other.CallName != call.CallName ||
			!slices.Equal(x.target.Needs(other), needs)
	})
}

// Missing returns a resource that a call needs and no call has been seen to make, or nil.
func (x *Index) Missing(call *prog.Syscall) *prog.Resource {
	for _, need := range x.target.Needs(call) {
		if len(x.makersOf(need.Name)) == 0 {
			return need
		}
	}
	return nil
}
