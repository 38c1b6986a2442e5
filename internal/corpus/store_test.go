package corpus

import (
	"database/sql"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"longtail/internal/disk/disktest"
)

func runSQL(t *testing.T, workdir, script string) {
	db, err := sql.Open("sqlite", filepath.Join(workdir, FileName))
	if err == nil {
		defer db.Close()
		_, err = db.Exec(script)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, workdir string) *Store {
	store, err := Open(workdir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

var sample = Record{Text: "getpid()\n", Signals: []Signal{{0, []uint32{1, 0x81000002}, time.Millisecond}}}

// Each file is a database as a release wrote it. They are never edited.
func TestEveryFormatVersionOpensWhole(t *testing.T) {
	dumps, _ := filepath.Glob("testdata/version*.sql")
	if len(dumps) != 1+len(migrations) {
		t.Fatalf("%d samples for %d versions", len(dumps), 1+len(migrations))
	}
	for _, dump := range dumps {
		script, _ := os.ReadFile(dump)
		workdir := t.TempDir()
		runSQL(t, workdir, string(script))
		check := func(store *Store) {
			var stats struct{ Execs int }
			records, err := store.Records("k")
			if err != nil || store.Load("stats", &stats) != nil || stats.Execs != 5 ||
				!reflect.DeepEqual(records, []Record{sample}) {
				t.Errorf("%s: %v %v %v", dump, err, stats, records)
			}
			if found, err := store.Findings(0, 10); len(found) != 1 {
				t.Errorf("%s: %v %v", dump, found, err)
			}
		}
		before, copied := disktest.Tree(t, workdir), t.TempDir()
		check(openExisting(t, workdir))
		must(t, openExisting(t, workdir).CopyTo(copied))
		if disktest.Tree(t, workdir) != before {
			t.Errorf("%s: reading has upgraded it", dump)
		}
		check(open(t, workdir))
		check(open(t, copied))
	}
}

func TestProgramsAreSharedAndSignalsAreNot(t *testing.T) {
	workdir := filepath.Join(t.TempDir(), "odd ?#% name")
	if err := os.Mkdir(workdir, 0o755); err != nil {
		t.Fatal(err)
	}
	store := open(t, workdir)
	for _, kernel := range []string{"a", "a", "b"} {
		if err := store.Add(kernel, sample); err != nil {
			t.Fatal(err)
		}
	}
	for kernel, signals := range map[string]int{"a": 2, "b": 1, "c": 0} {
		if records, err := open(t, workdir).Records(kernel); err != nil || len(records) != 1 ||
			len(records[0].Signals) != signals {
			t.Errorf("%s: %v %v", kernel, records, err)
		}
	}
}

func TestWhatCannotBeReadIsLeftAlone(t *testing.T) {
	newer, broken := t.TempDir(), t.TempDir()
	runSQL(t, newer, "PRAGMA user_version = 99")
	if _, err := Open(newer); err == nil || !strings.Contains(err.Error(), "upgrade longtail") {
		t.Error(err)
	}
	junk := strings.Repeat("junk", 100)
	if err := os.WriteFile(filepath.Join(broken, FileName), []byte(junk), 0o644); err != nil {
		t.Fatal(err)
	}
	_, err := Open(broken)
	if after, _ := os.ReadFile(filepath.Join(broken, FileName)); err == nil || string(after) != junk {
		t.Error(err)
	}
}

func TestPagesHoldEveryRecordOnce(t *testing.T) {
	store := open(t, t.TempDir())
	var findings []Finding
	var want, got []Record
	for i := range uint32(2*pageRows + 1) {
		record := Record{
			Text:    strings.Repeat("getpid()\n", int(i)+1),
			Signals: []Signal{{0, []uint32{i}, 0}, {1, []uint32{i, 7}, 0}}, Blocks: []uint32{i},
		}
		findings = append(findings, Finding{Kernel: "k", Record: record})
		want = append(want, record)
	}
	if _, err := store.ReplaceAll(findings); err != nil {
		t.Fatal(err)
	}
	must(t, store.EachRecord("k", func(record Record) { got = append(got, record) }))
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%d records of %d, or changed ones", len(got), len(want))
	}
}
