package corpus

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/disk/disktest"
)

// overwrite counts a negative offset from the end.
func overwrite(path string, offset int, text string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	copy(data[(offset+len(data))%len(data):], text)
	return os.WriteFile(path, data, 0o644)
}

func TestDamageIsNamedAndNeverMadeWorse(t *testing.T) {
	removeAll := func(db string, suffixes ...string) (err error) {
		for _, suffix := range suffixes {
			err = errors.Join(err, os.Remove(db+suffix))
		}
		return err
	}
	replaceWith := func(script string) func(string) error {
		return func(db string) error {
			err := removeAll(db, "", walSuffix, shmSuffix)
			runSQL(t, filepath.Dir(db), script)
			return err
		}
	}
	closed := func(damage func(string) error) func(string) error {
		return func(db string) error { return errors.Join(open(t, filepath.Dir(db)).Close(), damage(db)) }
	}
	edited := func(script string) func(string) error {
		return func(db string) error {
			runSQL(t, filepath.Dir(db), script)
			return nil
		}
	}
	cut := func(size int64) func(string) error { return func(db string) error { return cutTo(db, size) } }
	put := func(suffix string, offset int, text string) func(string) error {
		return func(db string) error { return overwrite(db+suffix, offset, text) }
	}
	changeProgram := func(db string) error {
		data, _ := os.ReadFile(db)
		return os.WriteFile(db, bytes.ReplaceAll(data, []byte("close(0x7)"), []byte("close(0x8)")), 0o644)
	}
	for name, c := range map[string]struct {
		damage func(db string) error
		want   string
		// salvaged is the least number of programs that can still be read.
		salvaged int
	}{
		"0 bytes":              {cut(0), "it has 0 bytes", 0},
		"0 bytes, closed":      {closed(cut(0)), "it has 0 bytes", 0},
		"1 byte":               {cut(1), "is damaged", 0},
		"a header":             {cut(100), "is damaged", 0},
		"a page":               {cut(4096), "cut short", 0},
		"a page, closed":       {closed(cut(4096)), "cut short", 0},
		"half":                 {cut(100 << 10), "cut short", 50},
		"half, closed":         {closed(cut(100 << 10)), "cut short", 50},
		"a byte short, closed": {closed(cut(-1)), "cut short", 190},
		"no header":            {closed(put("", 0, "junk")), "no SQLite database", 0},
		"a lost page":          {put("", 20*4096, strings.Repeat("\x00", 4096)), "is damaged", 190},
		"a changed program":    {changeProgram, "1 rows", checkpointed + logged - 1},
		"bad state":            {edited("INSERT INTO state VALUES ('run', '{')"), "1 rows", checkpointed + logged},
		"a lost table":         {edited("DROP TABLE signals"), "lost a table", checkpointed + logged},
		"missing":              {os.Remove, "is missing, though", 0},
		"missing, closed":      {closed(os.Remove), "is missing, though", 0},
		"a dangling link": {func(db string) error {
			return errors.Join(os.Remove(db), os.Symlink("gone", db))
		}, "cannot read", 0},
		"a directory": {func(db string) error {
			return errors.Join(os.Remove(db), os.Mkdir(db, 0o755))
		}, "no regular file", 0},
		"foreign": {replaceWith("CREATE TABLE notes (text)"), "another program's", 0},
		"foreign, version 2": {
			replaceWith("CREATE TABLE programs (name); PRAGMA user_version = 2"), "another program's", 0,
		},
		"foreign, version 3": {
			replaceWith("CREATE TABLE notes (text); PRAGMA user_version = 3"), "another program's", 0,
		},
		"no tables":           {replaceWith("PRAGMA journal_mode = WAL"), "lost its tables", 0},
		"a log's header":      {put(walSuffix, 0, "junk"), "has a bad header", checkpointed},
		"a log's first frame": {put(walSuffix, 200, "junk"), "unreadable from frame 1", checkpointed},
		"a missing log": {func(db string) error {
			return removeAll(db, walSuffix)
		}, "-wal, is missing", checkpointed},
	} {
		t.Run(name, func(t *testing.T) {
			workdir := killedWorkdir(t)
			db := filepath.Join(workdir, FileName)
			must(t, c.damage(db))
			before := disktest.Tree(t, workdir)
			store, checkErr := OpenExisting(workdir)
			if checkErr == nil {
				_, checkErr = store.Check()
			}
			_, _, openErr := OpenLocked(workdir)
			texts, salvageErr := Salvage(workdir)
			for _, err := range []error{checkErr, openErr, salvageErr} {
				if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), db) {
					t.Errorf("want %q: %v", c.want, err)
				}
			}
			if len(texts) < c.salvaged {
				t.Errorf("salvaged %d programs, want %d", len(texts), c.salvaged)
			}
			if after := disktest.Tree(t, workdir); after != before {
				t.Errorf("%s\nbecame\n%s", before, after)
			}
		})
	}
}

func TestDamageUnderAWriterEndsItsWriting(t *testing.T) {
	for name, damage := range map[string]func(db string) error{
		"emptied":  func(db string) error { return cutTo(db, 0) },
		"removed":  os.Remove,
		"replaced": create,
	} {
		workdir := t.TempDir()
		store := open(t, workdir)
		must(t, store.Add("k", sample))
		must(t, damage(store.path))
		before, _ := os.ReadFile(store.path + walSuffix)
		if store.Add("k", numberedRecord(1)) == nil || store.Close() == nil {
			t.Error(name, "passes for saved")
		}
		if after, err := os.ReadFile(store.path + walSuffix); err != nil || !bytes.Equal(before, after) {
			t.Error(name, "costs the log:", err)
		}
	}
}

func TestAWorkdirThatNeverHadADatabaseGetsOne(t *testing.T) {
	workdir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(workdir, "crashes"), 0o755))
	// A run was killed before it made the database.
	unlock, err := Lock(workdir)
	must(t, err)
	unlock()
	if _, err := OpenExisting(workdir); !errors.Is(err, ErrNoDatabase) {
		t.Error(err)
	}
	for _, wantNew := range []bool{true, false} {
		store, unlock, err := OpenLocked(workdir)
		must(t, err)
		if store.IsNew() != wantNew {
			t.Error("IsNew is", store.IsNew())
		}
		must(t, store.Close())
		unlock()
	}
}

// A run checks its database before it starts.
func BenchmarkOpen100000Programs(b *testing.B) {
	workdir := b.TempDir()
	store, err := Open(workdir)
	must(b, err)
	var findings []Finding
	for i := range 100_000 {
		findings = append(findings, Finding{Kernel: "k", Record: numberedRecord(i)})
	}
	_, replaceErr := store.ReplaceAll(findings)
	must(b, errors.Join(replaceErr, store.Close()))
	for b.Loop() {
		store, err := Open(workdir)
		must(b, err)
		must(b, store.Close())
	}
}
