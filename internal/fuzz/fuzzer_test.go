package fuzz

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

const toyDescriptions = `
resource lock[int32]: -1
syz_open() lock
syz_turn(l lock, digit int8[0:15])
syz_key(l lock, key int64)
syz_noise()
syz_leftover()
`

const (
	toyKey        = 0x5a17c3e9b2f04d61
	unlockedBlock = 0x400000 + 6<<12
	keyBlock      = 0x500000
)

// toyKernel has a six-digit combination lock, a magic key, a call whose trace is noise, and one
// that finds something only in a process that has been used before.
type toyKernel struct {
	rnd  *rand.Rand
	seen map[uint64]bool
	made map[string]int
}

func (k *toyKernel) run(r *exec.Request) *exec.Result {
	result, progress := &exec.Result{Elapsed: time.Millisecond}, map[*prog.Arg]uint64{}
	for _, c := range r.Prog.Calls {
		call := exec.CallResult{Started: true, Finished: true, Trace: []uint64{uint64(c.Meta.ID+1) << 12}}
		switch k.made[c.Meta.Name]++; {
		case len(c.Args) > 0 && c.Args[0].Source == nil:
			call.Errno = 9
		case c.Meta.Name == "syz_turn":
			if lock := c.Args[0].Source; progress[lock] < 6 && c.Args[1].Val == []uint64{3, 14, 1, 5, 9, 2}[progress[lock]] {
				progress[lock]++
				call.Trace = append(call.Trace, 0x400000+progress[lock]<<12)
			} else {
				progress[lock] = 0
			}
		case c.Meta.Name == "syz_key":
			call.Comparisons = []prog.Comparison{{PC: 1, A: toyKey, B: c.Args[1].Val, Size: 8, Const: true}}
			if c.Args[1].Val == toyKey {
				call.Trace = append(call.Trace, keyBlock)
			}
		case c.Meta.Name == "syz_noise" && k.rnd.IntN(20) == 0:
			call.Trace = append(call.Trace, 0x600000+k.rnd.Uint64N(200)<<12)
		case c.Meta.Name == "syz_leftover" && !r.Fresh:
			call.Trace = append(call.Trace, 0x700000)
		}
		for _, block := range call.Trace {
			k.seen[block] = true
		}
		result.Calls = append(result.Calls, call)
	}
	return result
}

type toyRun struct {
	toyKernel
	stats Stats
}

func fuzzToy(t *testing.T, workdir string, adjust func(*Config), before func(*Fuzzer)) toyRun {
	return fuzzToyWith(t, workdir, adjust, before, func(*prog.Prog) bool { return false })
}

// fuzzToyWith is fuzzToy on a kernel that some programs crash.
func fuzzToyWith(t *testing.T, workdir string, adjust func(*Config), before func(*Fuzzer), crashes func(*prog.Prog) bool) toyRun {
	compiled, err := syzlang.Compile([]syzlang.Source{{Name: "toy.txt", Text: toyDescriptions}}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	store, err := corpus.Open(workdir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	cfg := Config{
		Target: compiled.Target, Store: store, Kernel: "toy", Seed: 1, MaxExecs: 40000,
		Enabled:  slices.DeleteFunc(slices.Clone(compiled.Target.Syscalls), func(c *prog.Syscall) bool { return c.Attrs.Disabled }),
		Features: exec.Features{Coverage: true, Comparisons: true},
	}
	if adjust != nil {
		adjust(&cfg)
	}
	ctx, stop := context.WithCancelCause(t.Context())
	f, err := New(ctx, stop, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if before != nil {
		before(f)
	}
	run := toyRun{toyKernel: toyKernel{rand.New(rand.NewPCG(1, 2)), map[uint64]bool{}, map[string]int{}}}
	for source := f.NewSource(); ctx.Err() == nil; runtime.Gosched() {
		request := source.Next()
		result := run.run(request)
		if crashes(request.Prog) {
			result = &exec.Result{Status: exec.Lost}
		}
		request.Done(result)
	}
	if err := f.Close(); err != nil || !errors.Is(context.Cause(ctx), ErrMaxExecs) {
		t.Fatal(err, context.Cause(ctx))
	}
	run.stats = f.Stats()
	return run
}

func stored(t *testing.T, workdir, kernel string) []corpus.Record {
	store, err := corpus.Open(workdir)
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	records, err := store.Records(kernel)
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func TestFeedbackReachesWhatBlindFuzzingCannot(t *testing.T) {
	workdir := t.TempDir()
	guided := fuzzToy(t, workdir, nil, nil)
	if !guided.seen[unlockedBlock] || !guided.seen[keyBlock] || guided.stats.Execs != 40000 {
		t.Errorf("lock %v, key %v, %+v", guided.seen[unlockedBlock], guided.seen[keyBlock], guided.stats)
	}
	if guided.stats.Strategies["rivals"].Execs == 0 {
		t.Error("no turn of the lock was raced with the turns before it")
	}
	blind := fuzzToy(t, t.TempDir(), func(c *Config) { c.Blind = true }, nil)
	if blind.seen[unlockedBlock] || blind.seen[keyBlock] || blind.stats.Corpus != 0 || blind.stats.Coverage == 0 {
		t.Errorf("%+v", blind.stats)
	}
	for _, record := range stored(t, workdir, "toy") {
		flaky := strings.Contains(record.Text, "noise") || strings.Contains(record.Text, "leftover")
		if flaky && (strings.Count(record.Text, "\n") != 1 || len(record.Signals) != 1 || len(record.Signals[0].Edges) != 1) {
			t.Errorf("flaky signal or a needless call was kept: %+v", record)
		}
	}
}

func TestRestartsLoseNothing(t *testing.T) {
	workdir := t.TempDir()
	first := fuzzToy(t, workdir, nil, nil).stats
	brief := func(c *Config) { c.MaxExecs = 1 }
	if got := fuzzToy(t, workdir, brief, nil).stats; got.Execs != first.Execs+1 || got.Corpus != first.Corpus ||
		got.Coverage < first.Coverage || got.CorpusEdges != first.CorpusEdges || got.CallsSucceeded != first.CallsSucceeded {
		t.Errorf("%+v became %+v", first, got)
	}
	narrow := func(c *Config) { c.MaxExecs, c.Enabled = 1, []*prog.Syscall{c.Target.Syscall("syz_open")} }
	if got := fuzzToy(t, workdir, narrow, nil).stats; got.Corpus != first.Corpus || got.Unusable != first.Corpus-1 {
		t.Errorf("with fewer calls: %+v", got)
	}
	// Too few runs to open the lock again: only the stored programs can do it.
	if run := fuzzToy(t, workdir, func(c *Config) { c.Kernel, c.MaxExecs = "rebuilt", 300 }, nil); !run.seen[unlockedBlock] {
		t.Error("the corpus was not replayed on a new kernel")
	}
}

func TestErrnosGuideWithoutCoverage(t *testing.T) {
	stats := fuzzToy(t, t.TempDir(), func(c *Config) { c.Features, c.MaxExecs = exec.Features{}, 3000 }, nil).stats
	// Five calls succeed, and two can fail.
	if stats.CorpusEdges != 7 || stats.Coverage != 0 {
		t.Errorf("%+v", stats)
	}
}

func TestBanditSharesTimeByYield(t *testing.T) {
	b, rnd := newBandit(3, 0.3), rand.New(rand.NewPCG(1, 0))
	costs, spent := []time.Duration{time.Millisecond, 20 * time.Millisecond, time.Millisecond}, make([]float64, 3)
	for range 50000 {
		choice := b.choose(rnd)
		b.charge(choice, costs[choice])
		if spent[choice] += costs[choice].Seconds(); choice == 2 && rnd.IntN(10) == 0 {
			b.reward(choice, 1, 0)
		}
	}
	if spent[2] < 5*spent[0] || spent[1] > 1.5*spent[0] || spent[0] > 1.5*spent[1] {
		t.Errorf("seconds spent: %v", spent)
	}
}
