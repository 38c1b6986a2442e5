package campaign

import (
	"context"
	"time"
)

const (
	// A guest gathers state that no reset undoes, so it is replaced on a schedule. A hang in the background
	// that begins less than a patience before the end is missed, which is then a fifth of them at most.
	patiencesPerLife = 5
	// Without a snapshot, a renewal is a whole boot, which can take minutes.
	bootedLife = time.Hour
)

// lifetime returns how long a guest fuzzes before it is renewed.
func (l *launcher) lifetime() time.Duration {
	switch {
	case l.Lifetime > 0:
		return l.Lifetime
	case l.snapshot != nil:
		return patiencesPerLife * l.patience
	}
	return bootedLife
}

// untilRenewal returns a context that ends when a guest is due to be replaced. Existing machines never are.
func (l *launcher) untilRenewal(ctx context.Context) (context.Context, context.CancelFunc) {
	if l.OnHosts() {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, l.lifetime())
}

// drain stops the flow of programs, and waits for those in flight. One of them may have hung the kernel,
// and is then waited for until its guest is lost.
func (c *Campaign) drain(ctx context.Context) {
	c.draining.Store(true)
	for ticks := time.Tick(10 * time.Millisecond); c.inFlight.Load() > 0 && ctx.Err() == nil; {
		<-ticks
	}
}

// Renew ends the runner's guest, so that the next program has a new one.
func (r *Runner) Renew() { r.stopGuest() }
