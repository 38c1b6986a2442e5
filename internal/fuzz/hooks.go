package fuzz

import (
	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/stats"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

// A stage may be a pool.Listener, and any of these.
type (
	// Observer sees the result of every program that has run. It must be quick.
	Observer interface {
		Observe(*prog.Prog, *exec.Result)
	}

	// Recaller gets each stored program at the start, and runs those that it wants. The loop then runs none.
	Recaller interface {
		Recall(corpus.Record, []*prog.Syscall)
	}

	// Annotator has a part in each call's statistics, which it gets back in the next run.
	Annotator interface {
		Annotate(*prog.Syscall, *stats.Call)
		Resume(byName map[string]stats.Call)
	}

	// AreaOwner has areas of its own. In the statistics, those of one name count as one.
	AreaOwner interface {
		Areas() []*schedule.Area
	}
)

func hooks[T any](stages []strategy.Stage) (found []T) {
	for _, stage := range stages {
		if hook, ok := stage.(T); ok {
			found = append(found, hook)
		}
	}
	return found
}
