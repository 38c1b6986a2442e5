package campaign

import (
	"context"
	"errors"
	"time"

	"longtail/internal/diag"
	"longtail/internal/fuzz"
)

// End says when and why fuzzing has stopped.
type End struct {
	Time   time.Time `json:"time"`
	Reason string    `json:"reason"`
	// Failed is set if an error has stopped it.
	Failed bool `json:"failed"`
}

// finished is the cause of a run that has ended as it should.
type finished string

func (f finished) Error() string { return string(f) }

const (
	errDone        = finished("its work was done")
	errTimeIsUp    = finished("it had run for its --duration")
	errMaxCrashes  = finished("it had found its --max-crashes")
	errMaxExecs    = finished("it had made its --max-execs")
	errInterrupted = finished("it was told to stop")
)

// Interrupted returns the end of what has just been stopped by its user.
func Interrupted() *End { return &End{Time: time.Now(), Reason: string(errInterrupted)} }

// endOf returns the end of a run whose context has ended, and its error if it has failed.
func endOf(parent, run context.Context) (*End, error) {
	cause := context.Cause(run)
	if errors.Is(cause, fuzz.ErrMaxExecs) {
		cause = errMaxExecs
	}
	if reason, ok := errors.AsType[finished](cause); ok {
		return &End{Time: time.Now(), Reason: string(reason)}, nil
	}
	if parent.Err() != nil {
		return Interrupted(), nil
	}
	return &End{Time: time.Now(), Reason: diag.Printable(cause.Error()), Failed: true}, cause
}
