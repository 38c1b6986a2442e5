package main

import (
	"context"
	"time"

	"longtail/internal/corpus"
)

// run is what one fuzzer did in its time.
type run struct {
	// Failure says why there are no figures.
	Failure string
	// StartSeconds is the time from the command to the first execution, where Seconds begins.
	StartSeconds, Seconds float64
	Execs, Calls          float64
	Crashes               int
	// HostShare is the part of all CPU time that was not QEMU's.
	HostShare float64
	// Programs holds all that were ever in the corpus, oldest first.
	Programs []program
}

type program struct {
	Text string
	// Seconds is when the program was first seen in the corpus; Final is whether it stayed there.
	Seconds float64
	Final   bool
	Signals []corpus.Signal
}

const sampleInterval = 10 * time.Second

// watch calls sample at intervals, and a last time when the duration is over.
func watch(ctx context.Context, duration time.Duration, sample func(seconds float64) error) error {
	for began := time.Now(); time.Since(began) < duration; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(sampleInterval, duration-time.Since(began))):
		}
		if err := sample(time.Since(began).Seconds()); err != nil {
			return err
		}
	}
	return nil
}
