package queue

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Work keeps up the lease of a claimed entry during an attempt, and records the outcome. An attempt
// that is interrupted does not count.
func (q Queue) Work(
	ctx context.Context, e Entry, lease time.Duration, attempt func() (outcome string, err error),
) error {
	working, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for ticks := time.Tick(lease / 3); ; {
			select {
			case <-working.Done():
				return
			case <-ticks:
				_, _ = q.Renew(e.Key, e.Owner, lease)
			}
		}
	})
	outcome, err := attempt()
	stop()
	renewer.Wait()
	if err != nil {
		outcome = Failed
	}
	var queueErr error
	if err != nil && ctx.Err() != nil {
		_, queueErr = q.Release(e.Key, e.Owner)
	} else {
		_, queueErr = q.Record(e.Key, e.Owner, outcome)
	}
	return errors.Join(err, queueErr)
}
