package campaign

import (
	"context"
	"fmt"

	"longtail/internal/exec"
)

// One failed boot can be bad luck. This many in a row will not mend by themselves.
const maxFailedStarts = 3

// keepGuest keeps one guest running until ctx ends, starting with executor if there is one.
func (c *Campaign) keepGuest(ctx context.Context, stop context.CancelCauseFunc, guests *launcher, index int, executor exec.Executor) {
	for failures := 0; executor != nil || ctx.Err() == nil; executor = nil {
		var err error
		if executor == nil {
			executor, err = guests.boot(ctx, index)
		}
		switch {
		case err == nil:
			failures = 0
			if err := c.serve(ctx, executor); err != nil {
				stop(err)
			}
		case ctx.Err() != nil:
		case failures+1 < maxFailedStarts:
			failures++
			c.cfg.Log.Warn("a guest failed to boot; trying again", "error", err)
		default:
			stop(err)
		}
	}
}

// guestSource serves the probes, and then the fuzzer.
type guestSource struct {
	*Campaign
	executor exec.Executor
	fuzzer   exec.Source
	// trace holds the guest's last requests.
	trace []exec.Execution
}

func (s *guestSource) Next() *exec.Request {
	if s.fuzzer == nil {
		run := s.started.Load()
		if run == nil {
			return s.probes.Next()
		}
		s.fuzzer = run.fuzzer.NewSource()
	}
	return s.watch(s.fuzzer.Next())
}

func (c *Campaign) serve(ctx context.Context, executor exec.Executor) error {
	c.up.Add(1)
	loss := executor.Run(ctx, &guestSource{Campaign: c, executor: executor})
	c.up.Add(-1)
	if err := executor.Close(); err != nil || loss == nil {
		return err
	}
	c.restarts.Add(1)
	report := reportOf(loss)
	saved, err := c.crashes.Add(report, logOf(loss), c.fuzzed())
	if err != nil {
		return err
	}
	if saved.Count == 1 {
		c.titles.Add(1)
		c.cfg.Log.Warn("new crash", "title", saved.Title, "dir", saved.Dir)
	} else {
		c.cfg.Log.Info("known crash", "title", saved.Title, "count", saved.Count)
	}
	run := c.started.Load()
	if run == nil {
		if c.fruitless.Add(1) >= int64(maxFailedStarts*c.cfg.VMs) {
			return fmt.Errorf("guests keep going down before fuzzing can start, last with %q; see %s", saved.Title, saved.Dir)
		}
		return nil
	}
	for _, call := range suspects(loss, report) {
		c.cfg.Log.Debug("avoiding for a while", "call", call.Name)
		run.fuzzer.Avoid(call)
	}
	return nil
}
