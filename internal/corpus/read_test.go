package corpus

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"longtail/internal/disk/disktest"
)

func openExisting(t *testing.T, workdir string) *Store {
	t.Helper()
	store, err := OpenExisting(workdir)
	must(t, err)
	return store
}

func numberedRecord(i int) Record {
	text := fmt.Sprintf("close(%#x)\n# %s\n", i, strings.Repeat("x", 500))
	return Record{Text: text, Signals: []Signal{{Edges: []uint32{uint32(i)}}}}
}

// A killed workdir has so many programs in its database, and so many more in its log.
const checkpointed, logged = 200, 5

// killedWorkdir returns the files of a run as they are while it is going, which is what a kill leaves.
func killedWorkdir(t *testing.T) string {
	live, killed := t.TempDir(), t.TempDir()
	store, unlock, err := OpenLocked(live)
	must(t, err)
	defer unlock()
	defer store.Close()
	var findings []Finding
	for i := range checkpointed {
		findings = append(findings, Finding{Kernel: "k", Record: numberedRecord(i)})
	}
	if _, err := store.ReplaceAll(findings); err != nil {
		t.Fatal(err)
	}
	_, err = store.writer.Exec("PRAGMA wal_checkpoint(TRUNCATE)")
	must(t, err)
	for i := range logged {
		must(t, store.Add("k", numberedRecord(checkpointed+i)))
	}
	must(t, os.CopyFS(killed, os.DirFS(live)))
	return killed
}

func cutTo(path string, size int64) error {
	info, err := os.Stat(path)
	if err == nil && size < 0 {
		size += info.Size()
	}
	return os.Truncate(path, size)
}

func TestReadersSeeWhatAKillLeavesAndChangeNothing(t *testing.T) {
	const all = checkpointed + logged
	for name, c := range map[string]struct {
		prepare func(db string) error
		want    int
	}{
		"killed":         {func(string) error { return nil }, all},
		"no index":       {func(db string) error { return os.Remove(db + shmSuffix) }, all},
		"an empty index": {func(db string) error { return cutTo(db+shmSuffix, 0) }, all},
		"a torn commit":  {func(db string) error { return cutTo(db+walSuffix, -100) }, all - 1},
		"a bad commit":   {func(db string) error { return overwrite(db+walSuffix, -5000, "junk") }, all - 1},
		"only a header":  {func(db string) error { return cutTo(db+walSuffix, walHeaderSize) }, checkpointed},
		"an empty log":   {func(db string) error { return cutTo(db+walSuffix, 0) }, checkpointed},
		"closed":         {func(db string) error { return open(t, filepath.Dir(db)).Close() }, all},
	} {
		t.Run(name, func(t *testing.T) {
			workdir := killedWorkdir(t)
			must(t, c.prepare(filepath.Join(workdir, FileName)))
			before, copied := disktest.Tree(t, workdir), t.TempDir()
			store := openExisting(t, workdir)
			if count, err := store.Check(); count != c.want || err != nil {
				t.Error(count, err)
			}
			must(t, store.CopyTo(copied))
			if store.Save("key", 1) == nil {
				t.Error("a reader has written")
			}
			must(t, store.Close())
			if after := disktest.Tree(t, workdir); after != before {
				t.Errorf("%s\nbecame\n%s", before, after)
			}
			for _, dir := range []string{workdir, copied} {
				if count, err := open(t, dir).Count(); count != c.want {
					t.Error(count, err)
				}
			}
		})
	}
}

func TestReadersFollowRunsThatComeAndGo(t *testing.T) {
	workdir := t.TempDir()
	must(t, open(t, workdir).Close())
	const runs, each = 20, 20
	var group errgroup.Group
	finished := make(chan struct{})
	for range 2 {
		store := openExisting(t, workdir)
		group.Go(func() error {
			for last := 0; last < runs*each; {
				count, err := store.Check()
				if err != nil || count < last {
					return fmt.Errorf("%d programs after %d: %w", count, last, err)
				}
				last = count
				select {
				case <-finished:
					return nil
				default:
				}
			}
			return nil
		})
	}
	defer func() {
		close(finished)
		must(t, group.Wait())
	}()
	watcher := openExisting(t, workdir)
	for run := range runs {
		store := open(t, workdir)
		for i := range each {
			must(t, store.Add("k", numberedRecord(run*each+i)))
		}
		if count, err := watcher.Count(); count != (run+1)*each {
			t.Fatal(count, err)
		}
		must(t, store.Close())
	}
}

func TestAReaderBesideARunKeepsNoFilesOpen(t *testing.T) {
	workdir := t.TempDir()
	must(t, open(t, workdir).Add("k", sample))
	store := openExisting(t, workdir)
	before, _ := os.ReadDir("/proc/self/fd")
	for range 100 {
		_, err := store.Count()
		must(t, err)
	}
	if after, _ := os.ReadDir("/proc/self/fd"); len(after) > len(before)+2 {
		t.Errorf("%d files became %d", len(before), len(after))
	}
}
