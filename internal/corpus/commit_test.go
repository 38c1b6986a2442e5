package corpus

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"longtail/internal/disk/disktest"
)

func TestEachChangeSurvivesAPowerCut(t *testing.T) {
	d := disktest.New(t)
	store, unlock, err := OpenLocked(filepath.Join(d.Dir, "new", "workdir"))
	must(t, err)
	defer unlock()
	defer store.Close()
	for want := range 3 {
		after := filepath.Join(d.AfterPowerCut(t), "new", "workdir")
		var saved int
		must(t, openExisting(t, after).Load("count", &saved))
		if count, err := open(t, after).Check(); count != want || saved != want || err != nil {
			t.Errorf("%d programs and a count of %d, want %d: %v", count, saved, want, err)
		}
		must(t, store.Add("k", numberedRecord(want)))
		must(t, store.Save("count", want+1))
	}
}

func TestChangesThatWaitShareACommitAndNotAFailure(t *testing.T) {
	const changes = 10
	refusal := errors.New("refused")
	for _, failing := range []int{-1, 3} {
		store := open(t, t.TempDir())
		transactions := map[*sql.Tx]bool{}
		var all sync.WaitGroup
		store.commits.leader.Lock()
		for i := range changes {
			all.Go(func() {
				err := store.change(func(tx *sql.Tx) error {
					transactions[tx] = true
					if err := insertRecord(tx, "k", numberedRecord(i)); err != nil || i != failing {
						return err
					}
					return refusal
				})
				if (err != nil) != (i == failing) {
					t.Error(i, err)
				}
			})
		}
		for waiting := 0; waiting < changes; runtime.Gosched() {
			store.commits.mu.Lock()
			waiting = len(store.commits.waiting)
			store.commits.mu.Unlock()
		}
		store.commits.leader.Unlock()
		all.Wait()
		found, err := store.Findings(0, 100)
		must(t, err)
		if failing < 0 && (len(transactions) != 1 || len(found) != changes) || failing >= 0 && len(found) != changes-1 {
			t.Errorf("%d programs in %d transactions", len(found), len(transactions))
		}
	}
}

func BenchmarkCommit(b *testing.B) {
	for _, c := range []struct {
		mode    string
		writers int
	}{{"NORMAL", 1}, {"FULL", 1}, {"FULL", 32}} {
		b.Run(fmt.Sprintf("synchronous=%s/writers=%d", c.mode, c.writers), func(b *testing.B) {
			store, err := Open(b.TempDir())
			must(b, err)
			defer store.Close()
			_, err = store.writer.Exec("PRAGMA synchronous = " + c.mode)
			must(b, err)
			var next atomic.Int64
			var all sync.WaitGroup
			b.ResetTimer()
			for range c.writers {
				all.Go(func() {
					for i := int(next.Add(1)); i <= b.N; i = int(next.Add(1)) {
						if err := store.Add("k", numberedRecord(i)); err != nil {
							b.Error(err)
						}
					}
				})
			}
			all.Wait()
		})
	}
}
