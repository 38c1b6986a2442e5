package campaign

import (
	"errors"
	"slices"
	"time"

	"longtail/internal/fuzz/stats"
)

// Status is a Summary with the details that a dashboard shows.
type Status struct {
	Summary
	// Running is false once the run has ended. Updated is when the status was taken.
	Running bool         `json:"running"`
	Updated time.Time    `json:"updated"`
	Guests  []Guest      `json:"guests"`
	Areas   []stats.Area `json:"areas"`
	// Machines is nil unless this is the status of a fleet.
	Machines []Machine `json:"machines,omitzero"`
}

// IsFleet reports whether the counts are those of many machines.
func (s *Status) IsFleet() bool { return s.Machines != nil }

// Status returns nil before fuzzing has begun. It is safe to call at any time.
func (c *Campaign) Status() *Status {
	run := c.started.Load()
	if run == nil {
		return nil
	}
	s := &Status{Updated: time.Now(), Areas: run.fuzzer.Areas()}
	// The guests go on counting, so they are read before their total.
	for i := range c.guests {
		s.Guests = append(s.Guests, c.guests[i].snapshot())
		s.Guests[i].Index = i
	}
	s.Summary = *c.Summary()
	s.Running = s.End == nil
	return s
}

// Sample is a workdir's counts after it had been fuzzed for so long.
type Sample struct {
	Seconds  float64 `json:"seconds"`
	Execs    int64   `json:"execs"`
	Coverage int     `json:"coverage"`
	Corpus   int     `json:"corpus"`
	Crashes  int     `json:"crashes"`
}

// maxSamples is more than a chart has room to show.
const maxSamples = 600

// record adds the newest sample to a history whose earlier ones are evenly spread, however long it gets.
func record(history []Sample, newest Sample) []Sample {
	if count := len(history); count >= 2 &&
		history[count-1].Seconds-history[count-2].Seconds < 2*newest.Seconds/maxSamples {
		history = history[:count-1]
	}
	history = append(history, newest)
	if len(history) <= maxSamples {
		return history
	}
	gap := func(i int) float64 { return history[i+1].Seconds - history[i-1].Seconds }
	densest := 1
	for i := 2; i < len(history)-1; i++ {
		if gap(i) < gap(densest) {
			densest = i
		}
	}
	return slices.Delete(history, densest, densest+1)
}

const statusKey, historyKey = "status", "history"

func (c *Campaign) saveStatus(s *Status) error {
	// The reasons are saved with the run.
	s.DisabledCalls = nil
	c.history = record(c.history, Sample{s.Seconds, s.Execs, s.Coverage, s.Corpus, s.Crashes})
	return errors.Join(c.store.Save(statusKey, s), c.store.Save(historyKey, c.history))
}
