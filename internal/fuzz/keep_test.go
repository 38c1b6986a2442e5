package fuzz

import (
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

func storedEdges(records []corpus.Record) (edges []uint32) {
	for _, record := range records {
		for _, signal := range record.Signals {
			edges = append(edges, signal.Edges...)
		}
	}
	return slices.Sorted(slices.Values(edges))
}

func TestASubsumedProgramGivesWayAndItsEdgesStay(t *testing.T) {
	workdir := t.TempDir()
	key := func(value string, extraCalls int) string {
		return strings.Repeat("syz_open()\n", extraCalls) + "syz_key(0x0, " + value + ")\n"
	}
	steps := []struct {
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
	}
	stats := fuzzToy(t, workdir, func(c *Config) { c.MaxExecs = 1 }, func(f *Fuzzer) {
		for _, step := range steps {
			calls := f.cfg.Target.CallsIn(step.text)
			record := corpus.Record{Text: step.text, Signals: []corpus.Signal{{Call: len(calls) - 1, Edges: step.edges, Cost: step.cost}}}
			if kept, err := f.Receive(Shared{corpus.Finding{Record: record}, f.settingOf(calls)}); kept != step.kept || err != nil {
				t.Error(step.text, kept, err)
			}
		}
	}).stats
	records := stored(t, workdir, "toy")
	if slices.ContainsFunc(records, func(r corpus.Record) bool { return r.Text == steps[1].text }) || len(records) != 5 || stats.Pruned != 1 || stats.Corpus != 5 {
		t.Errorf("%+v\n%+v", records, stats)
	}
	if edges := storedEdges(records); !slices.Equal(edges, []uint32{1, 2, 3, 4, 5, 6, 7}) || stats.CorpusEdges != 7 {
		t.Error(edges, stats.CorpusEdges)
	}
}

func TestChangedDescriptionsRetriageTheirPrograms(t *testing.T) {
	workdir := t.TempDir()
	fuzzToy(t, workdir, nil, nil)
	before := stored(t, workdir, "toy")
	upgraded := func(c *Config) {
		text := strings.NewReplacer("digit int8", "digit int16", "syz_key(l lock, key int64)", "").Replace(toyDescriptions)
		compiled, err := syzlang.Compile([]syzlang.Source{{Name: "toy.txt", Text: text}}, "amd64")
		if err != nil {
			t.Fatal(err)
		}
		c.Target, c.MaxExecs = compiled.Target, 300
		c.Enabled = slices.DeleteFunc(slices.Clone(c.Target.Syscalls), func(c *prog.Syscall) bool { return c.Attrs.Disabled })
	}
	run := fuzzToy(t, workdir, upgraded, func(f *Fuzzer) {
		// No request has been served yet.
		if calls := f.Calls(); calls["syz_turn"].Covered || !calls["syz_open"].Covered {
			t.Errorf("%+v", calls)
		}
	})
	if !run.seen[unlockedBlock] || run.stats.Unusable == 0 {
		t.Errorf("%+v", run.stats)
	}
	after := stored(t, workdir, "toy")
	for _, record := range before {
		if strings.Contains(record.Text, "syz_key") && !slices.ContainsFunc(after, func(r corpus.Record) bool { return r.Text == record.Text }) {
			t.Errorf("lost:\n%s", record.Text)
		}
	}
}
