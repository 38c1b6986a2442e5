package fuzz_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/fuzztest"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/prog"
)

func blind(c *fuzz.Config) { c.Stages = []strategy.Stage{strategy.Blind{Env: c.Env}} }

func TestFeedbackReachesWhatBlindFuzzingCannot(t *testing.T) {
	workdir := t.TempDir()
	kernel, f := fuzztest.Run{Workdir: workdir}.Do(t)
	if !kernel.Seen[fuzztest.UnlockedBlock] || !kernel.Seen[fuzztest.KeyBlock] || f.Stats().Execs != 40000 {
		t.Errorf("lock %v, key %v, %+v", kernel.Seen[fuzztest.UnlockedBlock], kernel.Seen[fuzztest.KeyBlock], f.Stats())
	}
	if f.Stats().Strategies["collide"].Execs == 0 {
		t.Error("no turn of the lock was raced with the turns before it")
	}
	kernel, f = fuzztest.Run{Adjust: blind}.Do(t)
	if got := f.Stats(); kernel.Seen[fuzztest.UnlockedBlock] || kernel.Seen[fuzztest.KeyBlock] || got.Corpus != 0 ||
		got.Coverage == 0 {
		t.Errorf("%+v", got)
	}
	for _, record := range fuzztest.Stored(t, workdir) {
		flaky := strings.Contains(record.Text, "noise") || strings.Contains(record.Text, "leftover")
		if flaky && (strings.Count(record.Text, "\n") != 1 || len(record.Signals) != 1 ||
			len(record.Signals[0].Edges) != 1) {
			t.Errorf("flaky signal or a needless call was kept: %+v", record)
		}
	}
}

// only is a stage with one program.
type only struct{ p *prog.Prog }

func (o only) Next(*rand.Rand) *strategy.Trial {
	return &strategy.Trial{Prog: o.p.Clone(), Use: strategy.ForCounting, Strategy: "only"}
}

func (only) Strategies() []string { return []string{"only"} }

func TestAVariantSucceedsOnlyWithItsOwnCommand(t *testing.T) {
	const descriptions = fuzztest.Descriptions + `
ioctl(l lock, command flags[commands])
ioctl$range(l lock, command int32[5:6], value int32[0:1])
ioctl$list(l lock, command flags[commands])
commands = 1, 2, 4
`
	for call, want := range map[string]bool{
		"ioctl$range(r0, 6, 9)": true, "ioctl$range(r0, 7, 0)": false, "ioctl$range(r0, 4, 0)": false,
		"ioctl$list(r0, 4)": true, "ioctl$list(r0, 3)": false, "ioctl(r0, 3)": true,
	} {
		_, f := fuzztest.Run{Descriptions: descriptions, MaxExecs: 1, Adjust: func(c *fuzz.Config) {
			p, err := c.Target.Parse("r0 = syz_open()\n"+call, prog.Lenient)
			if err != nil {
				t.Fatal(err)
			}
			c.Stages = []strategy.Stage{only{p}}
		}}.Do(t)
		if got := f.Stats().CallsSucceeded == 2; got != want {
			t.Errorf("%s has succeeded: %v", call, got)
		}
	}
}

func TestOneSeedGivesOneRun(t *testing.T) {
	first, _ := fuzztest.Run{MaxExecs: 10000}.Do(t)
	second, _ := fuzztest.Run{MaxExecs: 10000}.Do(t)
	if !maps.Equal(first.Made, second.Made) || !maps.Equal(first.Seen, second.Seen) {
		t.Errorf("calls made: %v, then %v", first.Made, second.Made)
	}
}

func TestRestartsLoseNothing(t *testing.T) {
	workdir := t.TempDir()
	_, f := fuzztest.Run{Workdir: workdir}.Do(t)
	first := f.Stats()
	_, f = fuzztest.Run{Workdir: workdir, MaxExecs: 1}.Do(t)
	if got := f.Stats(); got.Execs != first.Execs+1 || got.Corpus != first.Corpus || got.Coverage < first.Coverage ||
		got.CorpusEdges != first.CorpusEdges || got.CallsSucceeded != first.CallsSucceeded {
		t.Errorf("%+v became %+v", first, got)
	}
	_, f = fuzztest.Run{Workdir: workdir, MaxExecs: 1, Enable: []string{"syz_open"}}.Do(t)
	if got := f.Stats(); got.Corpus != first.Corpus || got.Unusable != first.Corpus-1 {
		t.Errorf("with fewer calls: %+v", got)
	}
	// Too few runs to open the lock again: only the stored programs can do it.
	rebuilt := func(c *fuzz.Config) { c.Kernel = "rebuilt" }
	if kernel, _ := (fuzztest.Run{
		Workdir: workdir, MaxExecs: 300, Adjust: rebuilt,
	}).Do(t); !kernel.Seen[fuzztest.UnlockedBlock] {
		t.Error("the corpus was not replayed on a new kernel")
	}
}

func TestErrnosGuideWithoutCoverage(t *testing.T) {
	_, f := fuzztest.Run{NoKCOV: true, MaxExecs: 3000}.Do(t)
	// Five calls succeed, and two can fail.
	if got := f.Stats(); got.CorpusEdges != 7 || got.Coverage != 0 {
		t.Errorf("%+v", got)
	}
}

func TestChangedDescriptionsRetriageTheirPrograms(t *testing.T) {
	workdir := t.TempDir()
	fuzztest.Run{Workdir: workdir}.Do(t)
	before := fuzztest.Stored(t, workdir)
	upgrade := strings.NewReplacer("digit int8", "digit int16", "syz_key(l lock, key int64)", "")
	kernel, f := fuzztest.Run{Workdir: workdir, Descriptions: upgrade.Replace(fuzztest.Descriptions), MaxExecs: 300,
		Before: func(f *fuzz.Fuzzer) {
			if calls := f.Calls(); calls["syz_turn"].Covered || !calls["syz_open"].Covered {
				t.Errorf("%+v", calls)
			}
		}}.Do(t)
	if !kernel.Seen[fuzztest.UnlockedBlock] || f.Stats().Unusable == 0 {
		t.Errorf("%+v", f.Stats())
	}
	after := fuzztest.Stored(t, workdir)
	for _, record := range before {
		isSame := func(r corpus.Record) bool { return r.Text == record.Text }
		if strings.Contains(record.Text, "syz_key") && !slices.ContainsFunc(after, isSame) {
			t.Errorf("lost:\n%s", record.Text)
		}
	}
}

func TestAProgramFromTheSameSettingIsKeptWithoutARun(t *testing.T) {
	var shared []fuzz.Shared
	workdir := t.TempDir()
	_, first := fuzztest.Run{Workdir: workdir}.Do(t)
	fuzztest.Run{Workdir: workdir, MaxExecs: 1, Before: func(f *fuzz.Fuzzer) { shared, _ = f.Findings(0, 1000) }}.Do(t)
	fuzztest.Run{MaxExecs: 1, Before: func(f *fuzz.Fuzzer) {
		for _, each := range shared {
			if kept, err := f.Receive(each); !kept || err != nil {
				t.Error(each.Text, kept, err)
			}
		}
		if got := f.Stats(); got.CorpusEdges != first.Stats().CorpusEdges || got.RunExecs != 0 {
			t.Errorf("%+v", got)
		}
	}}.Do(t)
}

func TestOnlyTheProgramsThatRepeatACrashAreSkipped(t *testing.T) {
	const fatalDigit = 7
	var crashes, turns int
	kernel, f := fuzztest.Run{Adjust: blind, MaxExecs: 5000, Crashes: func(f *fuzz.Fuzzer, p *prog.Prog) bool {
		for i, c := range p.Calls {
			if c.Meta.Name != "syz_turn" {
				continue
			}
			if c.Args[1].Val == fatalDigit {
				crashes++
				f.NoteCrash("WARNING in turn", p, i)
				return true
			}
			turns++
		}
		return false
	}}.Do(t)
	// Unchecked, one turn in 20 would crash.
	if crashes == 0 || crashes > turns/200 || turns < kernel.Made["syz_key"]/2 || f.Stats().Skipped == 0 {
		t.Errorf("%d crashes and %d other turns, beside %d keys", crashes, turns, kernel.Made["syz_key"])
	}
}

func TestACorpusThatLoadsWhileFuzzingComesInWhole(t *testing.T) {
	const programs = 25000
	workdir := t.TempDir()
	store, err := corpus.Open(workdir)
	if err != nil {
		t.Fatal(err)
	}
	var findings []corpus.Finding
	for i := range uint32(programs) {
		signals := []corpus.Signal{{Edges: []uint32{1<<20 + i}}}
		record := corpus.Record{Text: fmt.Sprintf("# %d\nsyz_open()\n", i), Signals: signals}
		findings = append(findings, corpus.Finding{Kernel: fuzztest.KernelName, Record: record})
	}
	_, replaceErr := store.ReplaceAll(findings)
	if err := errors.Join(replaceErr, store.Close()); err != nil {
		t.Fatal(err)
	}
	_, f := fuzztest.Run{Workdir: workdir, MaxExecs: 3000, Concurrent: true}.Do(t)
	got, stored := f.Stats(), len(fuzztest.Stored(t, workdir))
	if got.Corpus != stored || stored < programs || f.Calls()["syz_open"].Inputs < programs || got.Unusable != 0 {
		t.Errorf("%d are stored: %+v", stored, got)
	}
}
