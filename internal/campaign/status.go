package campaign

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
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

// Guest is what one of a run's guests, and those that have replaced it, have done.
type Guest struct {
	Index int `json:"index"`
	// State is "booting", "fuzzing", "reproducing" or "stopped".
	State    string    `json:"state"`
	Since    time.Time `json:"since"`
	Execs    int64     `json:"execs"`
	Restarts int       `json:"restarts"`
	// LastLoss is the title with which it last went down.
	LastLoss string `json:"last_loss,omitempty"`
}

type guestState struct {
	mu    sync.Mutex
	shown Guest
	execs atomic.Int64
}

func (g *guestState) enter(state string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shown.State = state
	g.shown.Since = time.Now()
}

func (g *guestState) noteLoss(title string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shown.Restarts++
	g.shown.LastLoss = title
}

func (g *guestState) losses() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shown.Restarts
}

// Status returns nil before fuzzing has begun. It is safe to call at any time.
func (c *Campaign) Status() *Status {
	summary := c.Summary()
	if summary == nil {
		return nil
	}
	run := c.started.Load()
	s := &Status{Summary: *summary, Running: run.ended.Load() == nil, Updated: time.Now(), Areas: run.fuzzer.Areas()}
	for i := range c.guests {
		g := &c.guests[i]
		g.mu.Lock()
		shown := g.shown
		g.mu.Unlock()
		shown.Index, shown.Execs = i, g.execs.Load()
		s.Guests = append(s.Guests, shown)
	}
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
