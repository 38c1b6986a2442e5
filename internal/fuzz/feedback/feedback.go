// Package feedback says what a result has that is new.
package feedback

import (
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Feedback is one notion of what is new.
type Feedback interface {
	// Findings marks what a result has as seen, and returns what was not.
	Findings(*prog.Prog, *exec.Result) []Finding
}

// Finding is the new signal of one call.
type Finding struct {
	Call, Errno int
	// Edges are in rising order. Blocks counts those that lead to code that nothing had reached.
	Edges  []uint32
	Blocks int
	// Vital is set if the finding is worth any time that it takes.
	Vital bool
	// Seen is the set that the edges were new to.
	Seen *Seen
}

// Blocks adds up the new blocks of some findings.
func Blocks(findings []Finding) (blocks int) {
	for _, found := range findings {
		blocks += found.Blocks
	}
	return blocks
}
