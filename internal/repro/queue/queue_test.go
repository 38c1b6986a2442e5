package queue

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"longtail/internal/crash"
)

func queueOf(t *testing.T, crashes int) (Queue, *time.Time) {
	now := time.Now()
	q := Queue{t.TempDir(), func() time.Time { return now }}
	for i := range crashes {
		if _, err := crash.NewStore(q.Workdir).Add(&crash.Report{Title: fmt.Sprint("bug", i)}, "log", 0); err != nil {
			t.Fatal(err)
		}
	}
	if synced, err := q.Sync(); err != nil || synced != (Synced{Total: crashes, Crashes: crashes}) {
		t.Fatal(synced, err)
	}
	return q, &now
}

func TestLeasesAndBackOff(t *testing.T) {
	q, now := queueOf(t, 1)
	claimAfter := func(seconds time.Duration, worker string, want bool) {
		t.Helper()
		*now = now.Add(seconds * time.Second)
		_, _ = q.Sync()
		if e, err := q.Claim(worker, time.Minute, Any); err != nil || (e != nil) != want {
			t.Fatal(e, err)
		}
	}
	key := Key{Crash, crash.ID("bug0")}
	claimAfter(0, "a", true)
	claimAfter(59, "b", false)
	claimAfter(1, "b", true)
	if held, _ := q.Record(key, "a", Succeeded); held {
		t.Error("a worker that has lost its lease ended the entry")
	}
	_, _ = q.Record(key, "b", Failed)
	claimAfter(59, "a", false)
	claimAfter(1, "a", true)
	_, _ = q.Record(key, "a", TimedOut)
	claimAfter(599, "a", false)
	claimAfter(1, "a", true)
	_, _ = q.Record(key, "", Succeeded)
	claimAfter(1e6, "a", false)
	if c, _ := q.Read(); c.Summary(now.Unix()) != (Summary{Total: 1, Succeeded: 1}) || c.Entries[0].Attempts != 3 {
		t.Errorf("%+v", c)
	}
}

func TestWorkersNeverShareAnEntry(t *testing.T) {
	q, now := queueOf(t, 8)
	var workers sync.WaitGroup
	for i := range 8 {
		workers.Go(func() { _, _ = q.Claim(fmt.Sprint(i), time.Minute, Any) })
	}
	workers.Wait()
	if c, _ := q.Read(); c.Summary(now.Unix()).Leased != 8 {
		t.Errorf("%+v", c)
	}
}

func TestTheFileOfAnOlderWorkdirIsTakenOnce(t *testing.T) {
	first, now := queueOf(t, 2)
	claimed, _ := first.Claim("a", time.Minute, Any)
	older := Queue{t.TempDir(), first.Now}
	if err := os.Rename(first.path(), older.path()); err != nil {
		t.Fatal(err)
	}
	if other, err := older.Claim("b", time.Minute, Any); err != nil || other == nil || other.Key == claimed.Key {
		t.Fatal(other, err)
	}
	exported, _ := older.readFile()
	_ = os.Remove(older.path())
	stored, err := older.Read()
	if err != nil || stored.Summary(now.Unix()).Leased != 2 || !reflect.DeepEqual(stored, exported) {
		t.Errorf("%v\n%+v\n%+v", err, stored, exported)
	}
}

func TestABrokenFileIsLeftAlone(t *testing.T) {
	q := Of(t.TempDir())
	_ = os.WriteFile(q.path(), []byte("{"), 0o644)
	_, err := q.Sync()
	if text, _ := os.ReadFile(q.path()); err == nil || !strings.Contains(err.Error(), "move it away") ||
		string(text) != "{" {
		t.Error(err, string(text))
	}
}
