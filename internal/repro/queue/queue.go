// Package queue keeps the crashes and timeouts that wait to be reproduced, in the workdir's database. Any number
// of processes can share it.
package queue

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"longtail/internal/corpus"
)

// The types of an Entry, and the outcomes of an attempt.
const (
	Crash   = "crash"
	Timeout = "timeout"

	Succeeded = "succeeded"
	Failed    = "failed"
	TimedOut  = "timed_out"
)

// Key names an entry.
type Key struct {
	Type      string `json:"artifact_type"`
	Signature string `json:"signature"`
}

// Entry is one crash or timeout. Times are in Unix seconds, and paths start at the workdir.
type Entry struct {
	Key
	Summary     string `json:"summary"`
	Normalized  string `json:"normalized_summary"`
	Occurrences int    `json:"occurrences"`
	Priority    int    `json:"priority"`
	FirstSeen   int64  `json:"first_seen_unix_secs"`
	LastSeen    int64  `json:"last_seen_unix_secs"`
	Directory   string `json:"directory"`
	SummaryPath string `json:"preferred_summary_path"`
	ProgramPath string `json:"preferred_program_path"`
	Schedule
}

// Schedule is the part of an entry that only the queue knows.
type Schedule struct {
	Attempts     int    `json:"attempts"`
	LastAttempt  int64  `json:"last_attempt_unix_secs,omitempty"`
	Outcome      string `json:"last_attempt_outcome,omitempty"`
	NotBefore    int64  `json:"next_attempt_not_before_unix_secs,omitempty"`
	Owner        string `json:"lease_owner,omitempty"`
	LeaseExpires int64  `json:"lease_expires_unix_secs,omitempty"`
}

// Contents is the queue. Its entries are in the order of their turns.
type Contents struct {
	Version int     `json:"version"`
	Updated int64   `json:"updated_unix_secs"`
	Entries []Entry `json:"entries"`
}

const version = 4

// Queue is the queue of a workdir.
type Queue struct {
	Workdir string
	Now     func() time.Time
}

// Of returns the queue of a workdir.
func Of(workdir string) Queue { return Queue{workdir, time.Now} }

// Read returns the queue as it is now.
func (q Queue) Read() (Contents, error) {
	stored, err := corpus.ReadQueue(q.Workdir)
	if err != nil {
		return Contents{}, err
	}
	return q.contentsOf(stored)
}

func (q Queue) contentsOf(stored corpus.Queue) (Contents, error) {
	if stored.Updated == 0 {
		return q.readFile()
	}
	c := Contents{Version: version, Updated: stored.Updated}
	err := json.Unmarshal(stored.Entries, &c.Entries)
	return c, err
}

func (q Queue) change(edit func(c *Contents, now int64)) error {
	return corpus.EditQueue(q.Workdir, func(stored *corpus.Queue) error {
		c, err := q.contentsOf(*stored)
		if err != nil {
			return err
		}
		c.Version = version
		c.Updated = q.Now().Unix()
		edit(&c, c.Updated)
		slices.SortStableFunc(c.Entries, func(a, b Entry) int {
			return cmp.Or(b.Priority-a.Priority, a.Attempts-b.Attempts, cmp.Compare(a.FirstSeen, b.FirstSeen))
		})
		stored.Updated = c.Updated
		stored.Entries, _ = json.Marshal(c.Entries)
		return q.export(c)
	})
}

// Claimable reports whether an entry's turn can come.
func (e Entry) Claimable(now int64) bool {
	return e.Outcome != Succeeded && e.NotBefore <= now && e.LeaseExpires <= now
}

// Any accepts every entry.
func Any(Entry) bool { return true }

// Peek returns the entry that Claim would, or nil.
func (q Queue) Peek(wanted func(Entry) bool) (*Entry, error) {
	c, err := q.Read()
	return c.next(q.Now().Unix(), wanted), err
}

func (c Contents) next(now int64, wanted func(Entry) bool) *Entry {
	if i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Claimable(now) && wanted(e) }); i >= 0 {
		return &c.Entries[i]
	}
	return nil
}

// Claim leases the next entry to a worker, or returns nil.
func (q Queue) Claim(worker string, lease time.Duration, wanted func(Entry) bool) (claimed *Entry, err error) {
	err = q.change(func(c *Contents, now int64) {
		if e := c.next(now, wanted); e != nil {
			e.Owner, e.LeaseExpires = worker, now+int64(lease.Seconds())
			claimed = new(*e)
		}
	})
	return claimed, err
}

// edit changes an entry if the worker holds it, or whoever does if the worker is "".
func (q Queue) edit(key Key, worker string, edit func(e *Entry, now int64)) (found bool, err error) {
	err = q.change(func(c *Contents, now int64) {
		i := slices.IndexFunc(c.Entries, func(e Entry) bool {
			return e.Key == key && (worker == "" || e.Owner == worker)
		})
		found = i >= 0
		if found {
			edit(&c.Entries[i], now)
		}
	})
	return found, err
}

// Renew lengthens a worker's lease.
func (q Queue) Renew(key Key, worker string, lease time.Duration) (bool, error) {
	return q.edit(key, worker, func(e *Entry, now int64) { e.LeaseExpires = now + int64(lease.Seconds()) })
}

// Release ends a worker's lease, and leaves the entry its place.
func (q Queue) Release(key Key, worker string) (bool, error) {
	return q.edit(key, worker, func(e *Entry, _ int64) {
		e.Owner = ""
		e.LeaseExpires = 0
	})
}

// ReleaseAll ends the leases of a worker that is known to have died.
func (q Queue) ReleaseAll(worker string) error {
	return q.change(func(c *Contents, _ int64) {
		for i := range c.Entries {
			if e := &c.Entries[i]; e.Owner == worker {
				e.Owner = ""
				e.LeaseExpires = 0
			}
		}
	})
}

// Each attempt adds this many seconds to the wait, up to the tenth.
var backOff = map[string]int64{Failed: 60, TimedOut: 300}

// Record notes an attempt, and ends the lease. With a worker of "", there need be none.
func (q Queue) Record(key Key, worker, outcome string) (bool, error) {
	return q.edit(key, worker, func(e *Entry, now int64) {
		e.Schedule = Schedule{Attempts: e.Attempts + 1, LastAttempt: now, Outcome: outcome}
		if outcome != Succeeded {
			e.NotBefore = now + backOff[outcome]*int64(min(e.Attempts, 10))
		}
	})
}
