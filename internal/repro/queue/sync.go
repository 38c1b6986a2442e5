package queue

import (
	"errors"
	"os"
	"path/filepath"

	"longtail/internal/crash"
	"longtail/internal/timeouts"
)

// Synced counts what a workdir holds. Skipped is the directories that cannot be read.
type Synced struct {
	Total    int `json:"total_entries"`
	Crashes  int `json:"crash_entries"`
	Timeouts int `json:"timeout_entries"`
	Skipped  int `json:"skipped_entries"`
	// UnsavedTimeouts came past the limit of kinds, and so have no entries.
	UnsavedTimeouts int64 `json:"unsaved_timeouts"`
}

// Sync makes the queue agree with the workdir's crashes and timeouts, and keeps each one's schedule.
func (q Queue) Sync() (s Synced, err error) {
	var listErr error
	err = q.change(func(c *Contents, _ int64) {
		var entries []Entry
		entries, s, listErr = q.list()
		if listErr != nil {
			return
		}
		schedules := map[Key]Schedule{}
		for _, e := range c.Entries {
			schedules[e.Key] = e.Schedule
		}
		for i, e := range entries {
			entries[i].Schedule = schedules[e.Key]
			if e.Outcome == Succeeded {
				entries[i].Outcome = Succeeded
				entries[i].NotBefore = 0
			} else if e.Outcome == Failed && entries[i].Outcome == Succeeded {
				entries[i].Schedule = Schedule{}
			}
		}
		c.Entries = entries
	})
	return s, errors.Join(err, listErr)
}

func (q Queue) list() (entries []Entry, s Synced, err error) {
	crashes, err := crash.NewStore(q.Workdir).List()
	entries = []Entry{}
	for _, c := range crashes {
		dir := filepath.Join("crashes", c.ID)
		e := Entry{
			Key: Key{Crash, c.ID}, Summary: c.Title, Normalized: c.Title, Occurrences: c.Count, Priority: 1,
			FirstSeen: c.First.Unix(), LastSeen: c.Last.Unix(), Directory: dir, SummaryPath: dir + "/description",
			ProgramPath: dir + "/log0",
		}
		// A kernel has many data races, and most do no harm.
		if crash.IsDataRace(c.Title) {
			e.Priority = 0
		}
		if c.Reproduced {
			e.ProgramPath = filepath.Join(dir, crash.ReproFile)
		}
		if c.Settled() {
			e.Outcome = Succeeded
		} else if c.Read(crash.ReproFile) != "" {
			// Its program has stages left, or never crashed when it was measured.
			e.Outcome = Failed
		}
		entries = append(entries, e)
	}
	hangs := timeouts.NewStore(q.Workdir)
	for _, t := range hangs.List() {
		dir := filepath.Join("timeouts", t.Dir)
		entries = append(entries, Entry{
			Key: Key{Timeout, t.Signature}, Summary: t.Summary, Normalized: t.Normalized, Occurrences: t.Occurrences,
			FirstSeen: t.First, LastSeen: t.Last, Directory: dir, SummaryPath: dir + "/reason",
			ProgramPath: dir + "/program",
		})
	}
	s = Synced{
		Total: len(entries), Crashes: len(crashes), Timeouts: len(entries) - len(crashes),
		Skipped: -len(entries), UnsavedTimeouts: hangs.Unsaved(),
	}
	for _, name := range []string{"crashes", "timeouts"} {
		dirs, _ := os.ReadDir(filepath.Join(q.Workdir, name))
		s.Skipped += len(dirs)
	}
	return entries, s, err
}

// Summary counts entries by their state.
type Summary struct {
	Total     int `json:"total_entries"`
	Claimable int `json:"claimable_entries"`
	Leased    int `json:"leased_entries"`
	BackedOff int `json:"backed_off_entries"`
	Failed    int `json:"failed_entries"`
	TimedOut  int `json:"timed_out_entries"`
	Succeeded int `json:"succeeded_entries"`
}

// Summary counts the entries at some time.
func (c Contents) Summary(now int64) Summary {
	s := Summary{Total: len(c.Entries)}
	for _, e := range c.Entries {
		for count, applies := range map[*int]bool{
			&s.Claimable: e.Claimable(now), &s.Leased: e.LeaseExpires > now, &s.BackedOff: e.NotBefore > now,
			&s.Failed: e.Outcome == Failed, &s.TimedOut: e.Outcome == TimedOut, &s.Succeeded: e.Outcome == Succeeded,
		} {
			if applies {
				*count++
			}
		}
	}
	return s
}
