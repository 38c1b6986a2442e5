package native

import "longtail/internal/exec"

// Encode is for the benchmark of the host, which cannot be in this package: it imports guests.
func (e *Executor) Encode(r *exec.Request) ([]byte, error) {
	_, err := e.encode(r)
	return e.encoded, err
}

// WithNoGuest returns an executor that can only encode.
func WithNoGuest(startsReport func(line string) bool) *Executor {
	return &Executor{startsReport: startsReport}
}
