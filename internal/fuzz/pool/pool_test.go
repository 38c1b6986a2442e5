package pool_test

import (
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/pool"
	"longtail/internal/prog"
)

type entries []*pool.Entry

func (l *entries) Added(e *pool.Entry) { *l = append(*l, e) }
func (l *entries) Removed(e *pool.Entry) {
	*l = slices.DeleteFunc(*l, func(other *pool.Entry) bool { return other == e })
}

type fixture struct {
	*pool.Pool
	target  *prog.Target
	workdir string
	entries entries
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{workdir: t.TempDir()}
	store, err := corpus.Open(f.workdir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	target, enabled := fuzztest.Compile(t, fuzztest.Descriptions)
	f.target = target
	f.Pool = pool.New(pool.Config{
		Target: target, Enabled: enabled, Store: store, Kernel: fuzztest.KernelName,
		Log: slog.New(slog.DiscardHandler), Listeners: []pool.Listener{&f.entries},
	})
	return f
}

func (f *fixture) keep(t *testing.T, text string, cost time.Duration, edges ...uint32) bool {
	c := pool.Candidate{Calls: f.target.CallsIn(text)}
	c.Record = corpus.Record{Text: text, Signals: []corpus.Signal{{Call: len(c.Calls) - 1, Edges: edges, Cost: cost}}}
	c.Subsumed = f.SubsumedBy(c, edges)
	kept, err := f.Keep(c)
	if err != nil {
		t.Fatal(err)
	}
	return kept
}

func (f *fixture) stored(t *testing.T) (texts []string, edges []uint32) {
	for _, record := range fuzztest.Stored(t, f.workdir) {
		texts = append(texts, record.Text)
		for _, signal := range record.Signals {
			edges = append(edges, signal.Edges...)
		}
	}
	slices.Sort(edges)
	return texts, edges
}

func key(value string, extraCalls int) string {
	return strings.Repeat("syz_open()\n", extraCalls) + "syz_key(0x0, " + value + ")\n"
}

func TestASubsumedProgramGivesWayAndItsEdgesStay(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct {
		text  string
		edges []uint32
		cost  time.Duration
		kept  bool
	}{
		{key("0x1", 0), []uint32{1}, 0, true},
		{key("0x2", 0), []uint32{2, 3}, 0, true},
		{key("0x3", 0), []uint32{2}, 0, false},
		{key("0x4", 0), []uint32{2, 4}, 0, true},
		// These two reach all that the second does, but one is much longer and one much slower.
		{key("0x5", 2), []uint32{2, 3, 5}, 0, true},
		{key("0x6", 0), []uint32{2, 3, 6}, time.Second, true},
		// This takes the second's place, but not that of the call's first.
		{key("0x7", 1), []uint32{1, 2, 3, 7}, 0, true},
	} {
		if kept := f.keep(t, step.text, step.cost, step.edges...); kept != step.kept {
			t.Error(step.text, kept)
		}
	}
	texts, edges := f.stored(t)
	if slices.Contains(texts, key("0x2", 0)) || len(texts) != 5 || len(f.entries) != 5 {
		t.Error(texts, len(f.entries))
	}
	if !slices.Equal(edges, []uint32{1, 2, 3, 4, 5, 6, 7}) ||
		f.Counts() != (pool.Counts{Programs: 5, Edges: 7, Pruned: 1}) {
		t.Error(edges, f.Counts())
	}
}

func TestAProgramGoesWithItsLastEdge(t *testing.T) {
	f := newFixture(t)
	f.keep(t, key("0x1", 0), 0, 1, 2)
	f.keep(t, key("0x2", 0), 0, 3)
	for _, e := range slices.Clone(f.entries) {
		if err := f.Disown(e, f.Edges(e)[:1]); err != nil {
			t.Fatal(err)
		}
	}
	texts, edges := f.stored(t)
	if !slices.Equal(texts, []string{key("0x1", 0)}) || !slices.Equal(edges, []uint32{2}) || len(f.entries) != 1 {
		t.Error(texts, edges)
	}
	if got := f.CallCounts(f.target.Syscall("syz_key")); got != (pool.CallCounts{Entries: 1, Edges: 1, Programs: 1}) ||
		!f.Lacks([]uint32{1}) {
		t.Error(got)
	}
}
