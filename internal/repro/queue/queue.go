// Package queue keeps the crashes and timeouts that wait to be reproduced, in syzkaller-rust's
// repro_queue.json. Any number of processes can share it.
package queue

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/jsonlimit"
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

// Contents is the file. Its entries are in the order of their turns.
type Contents struct {
	Version int     `json:"version"`
	Updated int64   `json:"updated_unix_secs"`
	Entries []Entry `json:"entries"`
}

const version = 4

// maxFileSize is many times the queue of a workdir that is full of crashes and timeouts.
const maxFileSize = 64 << 20

// Queue is the queue of a workdir.
type Queue struct {
	Workdir string
	Now     func() time.Time
}

// Of returns the queue of a workdir.
func Of(workdir string) Queue { return Queue{workdir, time.Now} }

func (q Queue) path() string { return filepath.Join(q.Workdir, "repro_queue.json") }

// Read returns the queue as it is now.
func (q Queue) Read() (Contents, error) {
	c := Contents{Version: version, Entries: []Entry{}}
	text, err := disk.ReadFile(q.path(), maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return c, nil
	}
	if err == nil {
		err = c.decode([]byte(diag.Normalize(string(text))))
	}
	if c.Version > version {
		err = fmt.Errorf("its version is %d, and this longtail reads up to %d", c.Version, version)
	}
	if errors.Is(err, fs.ErrPermission) {
		return c, fmt.Errorf("%w; check that this user may read it", err)
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w; move it away, and 'longtail repro-queue sync' makes a new one", q.path(), err)
	}
	return c, nil
}

// decode stops at the first entry that is none, since each takes far more memory than "{}" takes text.
func (c *Contents) decode(text []byte) error {
	file := struct {
		*Contents
		Entries jsonlimit.Each `json:"entries"`
	}{c, func(text []byte) error {
		var e Entry
		if err := json.Unmarshal(text, &e); err != nil {
			return err
		}
		if e.Type == "" {
			return fmt.Errorf("entry %d has no artifact_type", len(c.Entries)+1)
		}
		c.Entries = append(c.Entries, e)
		return nil
	}}
	return json.Unmarshal(text, &file)
}

func (q Queue) change(edit func(c *Contents, now int64)) error {
	lock := flock.New(q.path()+".lock", flock.SetPermissions(0o644))
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("%s is no workdir that can be written to: %w", q.Workdir, err)
	}
	defer lock.Close()
	c, err := q.Read()
	if err != nil {
		return err
	}
	c.Version, c.Updated = version, q.Now().Unix()
	edit(&c, c.Updated)
	slices.SortStableFunc(c.Entries, func(a, b Entry) int {
		return cmp.Or(b.Priority-a.Priority, a.Attempts-b.Attempts, cmp.Compare(a.FirstSeen, b.FirstSeen))
	})
	text, _ := json.MarshalIndent(c, "", "  ")
	return disk.WriteFile(q.path(), append(text, '\n'))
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
		i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Key == key && (worker == "" || e.Owner == worker) })
		if found = i >= 0; found {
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
	return q.edit(key, worker, func(e *Entry, _ int64) { e.Owner, e.LeaseExpires = "", 0 })
}

// ReleaseAll ends the leases of a worker that is known to have died.
func (q Queue) ReleaseAll(worker string) error {
	return q.change(func(c *Contents, _ int64) {
		for i := range c.Entries {
			if e := &c.Entries[i]; e.Owner == worker {
				e.Owner, e.LeaseExpires = "", 0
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
