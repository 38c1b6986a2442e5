package campaign

import (
	"context"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/repro/queue"
	"longtail/internal/version"
)

// Machine is what one run of a fleet last said of itself.
type Machine struct {
	Name string `json:"name"`
	// State is "fuzzing", "paused", "stopped", or "silent" if it has not been heard from lately.
	State  string    `json:"state"`
	Heard  time.Time `json:"heard"`
	Kernel string    `json:"kernel"`
	VMs    int       `json:"vms"`
	Sample
	// ExecsPerSecond is the rate since the report before.
	ExecsPerSecond float64 `json:"execs_per_second"`
	CorpusEdges    int     `json:"corpus_edges"`
	CallsEnabled   int     `json:"calls_enabled"`
	CallsSucceeded int     `json:"calls_succeeded"`
	Restarts       int     `json:"restarts"`
	// Behind counts the batches of the fleet's programs that it has yet to look at.
	Behind uint64 `json:"behind"`
	// Reproducing has the titles that it is working on.
	Reproducing []string `json:"reproducing"`
}

// Store returns the workdir's database.
func (c *Campaign) Store() *corpus.Store { return c.store }

// Crashes returns the workdir's crashes.
func (c *Campaign) Crashes() *crash.Store { return c.crashes.store }

// Kernel returns the identity of the run's kernel. Fuzzing must have begun.
func (c *Campaign) Kernel() string { return c.started.Load().kernel }

// Write runs a change to the workdir's files, again if need be once a full disk has room.
func (c *Campaign) Write(change func() error) error { return c.room.Write(change) }

// Sweep removes the files that an earlier process was killed in the middle of.
func (c *Campaign) Sweep() { disk.Sweep(c.workdir, c.opened) }

// Fuzzed returns the seconds that the workdir's earlier runs have lasted.
func (c *Campaign) Fuzzed() float64 { return c.earlier.Seconds }

// Show stores the status of a fleet, for a workdir that gathers its results and fuzzes nothing itself.
func (c *Campaign) Show(s *Status) error {
	s.Paused = c.room.Paused()
	s.Version = version.String()
	run := savedRun{Seconds: s.Seconds, Restarts: s.Restarts, Disabled: s.DisabledCalls}
	if err := c.store.Save(runKey, run); err != nil {
		return err
	}
	return c.saveStatus(s)
}

// Reproducers counts the guests that may leave off fuzzing to reproduce a crash.
func (c *Campaign) Reproducers() (count int) {
	for index := range c.cfg.VMs {
		if c.repros.mayUse(index) {
			count++
		}
	}
	return count
}

// HasTimeToReproduce reports whether reproducing has not had its share of the time.
func (c *Campaign) HasTimeToReproduce() bool { return c.repros.hasTime() }

// Reproduce has one of those guests work on a stored crash, in a run with InFleet, and waits
// for it. Attempt counts the earlier ones. A search that ends with no reproducer is no error.
func (c *Campaign) Reproduce(ctx context.Context, id string, attempt int) error {
	saved, err := c.crashes.store.Get(id)
	if err != nil {
		return err
	}
	entry := queue.Entry{Key: queue.Key{Type: queue.Crash, Signature: id}, Summary: saved.Title}
	entry.Attempts = attempt
	done := make(chan error, 1)
	c.repros.assigned <- assignment{entry, done}
	select {
	case err = <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
