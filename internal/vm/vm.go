// Package vm is what all kinds of machine have in common. Each back end is a package below it.
package vm

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// Machine is a kernel under test. A back end starts it; once it is lost, it is closed and another is started.
type Machine interface {
	// AwaitBoot calls ready until it succeeds or fails for good. If the machine goes down or never gets
	// there, the error is a *BootError.
	AwaitBoot(ctx context.Context, ready func(context.Context) error) error
	Console() *Console
	// Down is closed when the machine is gone for certain, and all its output has been read.
	Down() <-chan struct{}
	// Examine is the last look at a machine that is lost, and may end it. It returns the console as the
	// machine left it, and the state of its CPUs, or nil if that cannot be seen.
	Examine() (console string, state *State)
	Close() error
}

// ReportGrace is how long a kernel gets to finish a report before its machine is given up.
const ReportGrace = 5 * time.Second

// BootError says why a guest did not come up.
type BootError struct {
	// Reason is "" if the guest ended with no word from QEMU or the executor.
	Reason  string
	Console string
	// Misemulated is as a State's.
	Misemulated bool
	TimedOut    bool
}

func (e *BootError) Error() string {
	return "the guest did not boot: " + cmp.Or(e.Reason, "its kernel stopped")
}

// Permanent marks an error that waiting will not mend.
type Permanent struct{ Err error }

func (p Permanent) Error() string { return p.Err.Error() }

func (p Permanent) Unwrap() error { return p.Err }

// Retry returns try's last error once ctx has ended.
func Retry(ctx context.Context, interval time.Duration, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if err == nil || errors.As(err, &Permanent{}) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(interval):
		}
	}
}

// AwaitReport gives a kernel time to finish a report, unless its machine is down already.
func AwaitReport(down <-chan struct{}) {
	select {
	case <-down:
	case <-time.After(ReportGrace):
	}
}

// EmulationTries is how often work is tried that the emulator's faults spoil. They are rare, and a matter of timing.
const EmulationTries = 4

// Boot calls boot again if it has failed by a fault of the emulator.
func Boot[T any](boot func() (T, error)) (machine T, err error) {
	for range EmulationTries {
		machine, err = boot()
		if failure, ok := errors.AsType[*BootError](err); !ok || !failure.Misemulated {
			break
		}
	}
	return machine, err
}
