package campaign

import (
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"time"

	"longtail/internal/exec"
	"longtail/internal/timeouts"
)

// tracedRequests is how many of a guest's earlier requests a timeout's log lists.
const tracedRequests = 16

func (s *guestSource) saveTimeout(request *exec.Request, result *exec.Result) {
	c := s.campaign
	c.cfg.Log.Debug("a program timed out", "calls", strings.Join(request.Prog.CallNames(), " "))
	err := c.timeouts.Add(timeouts.Timeout{
		Reason: "executor_reported_hang", Prog: request.Prog,
		RequestTrace: s.traceOf(request, result), ExecutorOutput: result.Output, Serial: s.executor.Console(),
	})
	if errors.Is(err, timeouts.ErrTooMany) {
		// Each doubling is told, which a long run's log can bear.
		if unsaved := c.timeouts.Unsaved(); bits.OnesCount64(uint64(unsaved)) == 1 {
			c.cfg.Log.Warn("timeouts of new kinds are counted, and not saved", "unsaved", unsaved, "error", err)
		}
	} else if err != nil {
		c.cfg.Log.Warn("a timeout could not be saved", "error", err)
	}
}

func (s *guestSource) traceOf(request *exec.Request, result *exec.Result) string {
	var text strings.Builder
	for _, e := range s.trace {
		fmt.Fprintf(&text, "began %v ago: %s\n", time.Since(e.Started).Round(time.Millisecond),
			strings.Join(e.Prog.CallNames(), "->"))
	}
	fmt.Fprintf(&text, "the last of them was stopped after %v:\n", result.Elapsed)
	for i, call := range result.Calls {
		state := "not reported"
		if call.Finished {
			state = fmt.Sprint("errno ", call.Errno)
		} else if call.Started {
			state = "never returned"
		}
		fmt.Fprintf(&text, "    %s: %s\n", request.Prog.Calls[i].Meta.Name, state)
	}
	return text.String()
}
