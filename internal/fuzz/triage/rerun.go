package triage

import (
	"time"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
)

// rerun is what one more run shows of some findings, in their order.
type rerun struct {
	calls   []callRerun
	elapsed time.Duration
}

type callRerun struct {
	// shown holds those of the finding's edges that showed again.
	shown     []uint32
	succeeded bool
}

// rerun shows nothing once the run has ended. Inspect, if set, gets the whole result.
func (w *work) rerun(request exec.Request, findings []feedback.Finding, inspect func(*exec.Result, []callRerun)) rerun {
	request.Collect = exec.CollectCoverage
	again, err := exec.Do(w.ctx, w.Queue, request, func(result *exec.Result) rerun {
		// An executor that makes edges sends blocks only for these runs.
		w.Signal.NoteBlocks(result)
		calls := make([]callRerun, len(findings))
		for i, found := range findings {
			calls[i].shown = w.Signal.Shown(found.Edges, request.Prog, result, found.Call)
			calls[i].succeeded = found.Call < len(result.Calls) && result.Calls[found.Call].Succeeded()
		}
		if inspect != nil {
			inspect(result, calls)
		}
		return rerun{calls, result.Elapsed}
	})
	if err != nil {
		return rerun{calls: make([]callRerun, len(findings))}
	}
	w.Spent += again.elapsed
	return again
}
