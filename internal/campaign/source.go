package campaign

import (
	"context"
	"time"

	"longtail/internal/exec"
)

// guestSource serves one guest the probes, and then the fuzzer.
type guestSource struct {
	campaign *Campaign
	executor exec.Executor
	fuzzer   exec.Source
	state    *guestState
	// probing counts the probes that the guest holds.
	probing int
	// trace holds the guest's last requests.
	trace []exec.Execution

	// Once turn has ended, stop is called as soon as the guest holds no request. Stopping it sooner
	// could cut off a hang before it is noticed.
	turn context.Context
	stop context.CancelFunc
	held int
}

func (s *guestSource) Next() *exec.Request {
	c := s.campaign
	if s.turn.Err() != nil {
		if s.held == 0 {
			s.stop()
		}
		return nil
	}
	if s.fuzzer == nil {
		run := c.started.Load()
		if run == nil || s.probing > 0 {
			return s.nextProbe()
		}
		s.fuzzer = run.fuzzer.NewSource()
	}
	if c.room.Paused() || c.draining.Load() {
		return nil
	}
	request := s.fuzzer.Next()
	if request != nil {
		s.hold(1)
	}
	return request
}

// IsEnding implements exec.Ending.
func (s *guestSource) IsEnding() bool { return s.campaign.draining.Load() }

func (s *guestSource) nextProbe() *exec.Request {
	request := s.campaign.probes.Next()
	if request != nil {
		s.probing++
	}
	return request
}

func (s *guestSource) Done(request *exec.Request, result *exec.Result) {
	if s.fuzzer == nil {
		s.probing--
		s.campaign.probes.Done(request, result)
		return
	}
	// The run's total goes up first, so that no guest is ever seen ahead of it.
	if result.Status != exec.NotRun && result.Status != exec.Refused {
		defer s.state.execs.Add(1)
		ran := exec.Execution{Prog: request.Prog, Started: time.Now().Add(-result.Elapsed)}
		s.trace = append(s.trace[max(len(s.trace)-tracedRequests, 0):], ran)
	}
	if result.Status == exec.TimedOut {
		s.saveTimeout(request, result)
	}
	s.fuzzer.Done(request, result)
	s.hold(-1)
}

func (s *guestSource) hold(requests int) {
	s.held += requests
	s.campaign.inFlight.Add(int64(requests))
}
