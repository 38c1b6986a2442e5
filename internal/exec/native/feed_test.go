package native

import (
	"context"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/testenv"
)

// endingSource ends once it has given out all of its requests.
type endingSource struct {
	request  exec.Request
	left     int
	statuses map[exec.Status]int
	onDone   func()
}

func (s *endingSource) Next() *exec.Request {
	if s.left == 0 {
		return nil
	}
	s.left--
	return new(s.request)
}

func (s *endingSource) IsEnding() bool { return s.left == 0 }

func (s *endingSource) Done(_ *exec.Request, result *exec.Result) {
	s.statuses[result.Status]++
	s.onDone()
}

func TestASourceThatEndsGetsBackWhatStillWaits(t *testing.T) {
	const procs, requests = 2, 200
	executor, err := Boot(t.Context(), guestConfig(t), procs, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer executor.Close()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	target := testenv.Builtin(t).Target
	source := &endingSource{
		request: exec.Request{Prog: target.DefaultProg(target.Syscall("getpid"))},
		left:    requests, statuses: map[exec.Status]int{},
	}
	source.onDone = func() {
		if source.statuses[exec.Completed]+source.statuses[exec.NotRun] == requests {
			stop()
		}
	}
	loss := executor.Run(ctx, source)
	if got := source.statuses; loss != nil || got[exec.Completed] != procs*slotCount ||
		got[exec.NotRun] != requests-procs*slotCount {
		t.Errorf("%v, %+v", got, loss)
	}
}
