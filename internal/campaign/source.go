package campaign

import (
	"context"

	"longtail/internal/exec"
)

// guestSource serves one guest the probes, and then the fuzzer. Results come on the goroutine that calls Next.
type guestSource struct {
	*Campaign
	executor exec.Executor
	fuzzer   exec.Source
	state    *guestState
	// trace holds the guest's last requests.
	trace []exec.Execution

	// Once turn has ended, stop is called as soon as the guest holds no request. Stopping it sooner
	// could cut off a hang before it is noticed.
	turn context.Context
	stop context.CancelFunc
	held int
}

func (s *guestSource) Next() *exec.Request {
	if s.turn.Err() != nil {
		if s.held == 0 {
			s.stop()
		}
		return nil
	}
	if s.fuzzer == nil {
		run := s.started.Load()
		if run == nil {
			return s.probes.Next()
		}
		s.fuzzer = run.fuzzer.NewSource()
	}
	if s.room.Paused() || s.draining.Load() {
		return nil
	}
	request := s.watch(s.fuzzer.Next())
	if request == nil {
		return nil
	}
	s.state.execs.Add(1)
	s.hold(1)
	done := request.Done
	request.Done = func(result *exec.Result) {
		done(result)
		s.hold(-1)
	}
	return request
}

func (s *guestSource) hold(requests int) {
	s.held += requests
	s.inFlight.Add(int64(requests))
}
