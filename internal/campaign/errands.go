package campaign

import (
	"context"

	"longtail/internal/repro/queue"
)

// errand is a crash that the fleet wants reproduced.
type errand struct {
	entry queue.Entry
	done  chan<- error
}

// Reproducers counts the guests that may leave off fuzzing to reproduce a crash.
func (c *Campaign) Reproducers() (count int) {
	for index := range c.cfg.VMs {
		if c.mayReproduce(index) {
			count++
		}
	}
	return count
}

// Reproduce has one of those guests work on a stored crash, in a run with SharedRepro, and waits
// for it. Attempt counts the earlier ones. A search that ends with no reproducer is no error.
func (c *Campaign) Reproduce(ctx context.Context, id string, attempt int) error {
	saved, err := c.crashes.Get(id)
	if err != nil {
		return err
	}
	done := make(chan error, 1)
	c.errands <- errand{queue.Entry{Key: queue.Key{Type: queue.Crash, Signature: id}, Summary: saved.Title, Schedule: queue.Schedule{Attempts: attempt}}, done}
	select {
	case err = <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Campaign) runErrand(ctx context.Context, guests *launcher, index int) {
	select {
	case e := <-c.errands:
		_, err := c.reproduce(ctx, guests, index, e.entry)
		c.syncQueue()
		e.done <- err
	default:
	}
}
