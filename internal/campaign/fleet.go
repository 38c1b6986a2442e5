package campaign

import (
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"longtail/internal/corpus"
	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/fuzz"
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
	// Behind counts the fleet's programs that it has yet to look at.
	Behind uint64 `json:"behind"`
	// Reproducing has the titles that it is working on.
	Reproducing []string `json:"reproducing"`
}

// Store returns the workdir's database.
func (c *Campaign) Store() *corpus.Store { return c.store }

// Crashes returns the workdir's crashes.
func (c *Campaign) Crashes() *crash.Store { return c.crashes }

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
	if err := c.store.Save(runKey, savedRun{Seconds: s.Seconds, Restarts: s.Restarts}); err != nil {
		return err
	}
	return c.saveStatus(s)
}

// Receive keeps what is new in programs from other machines, and counts those that have any. Fuzzing must have begun.
func (c *Campaign) Receive(programs []fuzz.Shared) (kept int, err error) {
	var count atomic.Int64
	var group errgroup.Group
	group.SetLimit(SeedsAtOnce)
	for _, p := range programs {
		group.Go(func() error {
			defer reserve(len(p.Text) * bytesPerValue / 2)()
			isNew, err := c.Fuzzer().Receive(p)
			if isNew {
				count.Add(1)
			}
			return err
		})
	}
	err = group.Wait()
	return int(count.Load()), err
}
