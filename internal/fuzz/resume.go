package fuzz

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Keys of the store's state. The blocks' key ends with the kernel's identity.
const (
	statsKey  = "stats"
	blocksKey = "blocks/"
)

// Saved is the statistics that a workdir keeps.
type Saved struct {
	Execs int64                `json:"execs"`
	Calls map[string]CallStats `json:"calls"`
	Hangs Hangs                `json:"hangs"`
}

// LoadSaved reads a workdir's statistics.
func LoadSaved(store *corpus.Store) (Saved, error) {
	saved := Saved{Calls: map[string]CallStats{}, Hangs: Hangs{}}
	return saved, store.Load(statsKey, &saved)
}

// LoadBlocks returns the keys of the blocks that a workdir's runs have reached on a kernel.
func LoadBlocks(store *corpus.Store, kernel string) (keys []uint32, err error) {
	err = store.Load(blocksKey+kernel, &keys)
	return keys, err
}

// Save stores the statistics. Programs are stored as they are found.
func (f *Fuzzer) Save() error {
	// Calls that today's descriptions lack keep their counts.
	saved, err := LoadSaved(f.cfg.Store)
	if err != nil {
		return err
	}
	f.mu.Lock()
	saved.Execs = f.totals.earlierExecs + f.totals.execs
	f.hangs.forget(saved.Execs)
	saved.Hangs = maps.Clone(f.hangs)
	f.mu.Unlock()
	maps.Copy(saved.Calls, f.Calls())
	return errors.Join(f.cfg.Store.Save(statsKey, saved), f.cfg.Store.Save(blocksKey+f.cfg.Kernel, f.blocks.Values()))
}

// resume loads what earlier runs stored. Nothing stored is ever deleted: a program that does not
// fit today's descriptions or kernel may fit tomorrow's.
func (f *Fuzzer) resume() error {
	saved, savedErr := LoadSaved(f.cfg.Store)
	blocks, blocksErr := LoadBlocks(f.cfg.Store, f.cfg.Kernel)
	records, err := f.cfg.Store.Records(f.cfg.Kernel)
	if err := errors.Join(err, savedErr, blocksErr); err != nil {
		return err
	}
	f.totals.earlierExecs = saved.Execs
	maps.Copy(f.hangs, saved.Hangs)
	for name, stats := range saved.Calls {
		if call := f.cfg.Target.Syscall(name); call != nil {
			f.calls[call.ID].CallStats = CallStats{Execs: stats.Execs, Succeeded: stats.Succeeded, Errnos: stats.Errnos, Planning: stats.Planning}
			// A task that names a call wants a program for it, whatever it has done before.
			if stats.Succeeded > 0 && !f.cfg.NoExploring {
				f.planner.Solved(call)
			}
		}
	}
	for _, block := range blocks {
		f.blocks.Add(block)
	}
	var untried []string
	for _, record := range records {
		calls := f.cfg.Target.CallsIn(record.Text)
		f.witnesses.add(slices.Clone(record.Blocks))
		switch f.countProgram(record.Text, calls); {
		case len(calls) == 0 || slices.ContainsFunc(calls, func(call *prog.Syscall) bool { return call == nil || !f.enabled[call.ID] }):
			f.totals.unusable++
		case f.focus != nil:
			// Replaying all of a large corpus on a patched kernel would leave no time for the goals.
			f.focus.recall(record, calls)
			f.readmit(record, calls)
		case len(record.Signals) > 0:
			f.readmit(record, calls)
		case f.parse(record.Text) == nil:
			f.totals.unusable++
		default:
			untried = append(untried, record.Text)
		}
	}
	for i := 0; i < replayers && !f.cfg.Blind; i++ {
		f.jobs.Go(func() {
			for next := i; next < len(untried) && f.ctx.Err() == nil; next += replayers {
				f.replay(untried[next])
			}
		})
	}
	return nil
}

// replayers is how many stored programs are tried at once on a kernel that is new to them.
const replayers = 64

func (f *Fuzzer) parse(text string) *prog.Prog {
	p, _ := f.cfg.Target.Parse(text, prog.Lenient)
	return p
}

func (f *Fuzzer) readmit(record corpus.Record, calls []*prog.Syscall) {
	text := record.Text
	program := sync.OnceValue(func() *prog.Prog {
		// It has been run, so only a change of descriptions can make it fail.
		if p := f.parse(text); p != nil {
			return p
		}
		return f.cfg.Target.DefaultProg(calls...)
	})
	for _, signal := range record.Signals {
		for _, edge := range signal.Edges {
			if f.edges.Add(edge) {
				f.totals.corpusEdges++
			}
		}
		if signal.Call >= 0 && signal.Call < len(calls) && len(signal.Edges) > 0 {
			f.admit(program, calls, signal)
			f.planner.Learn(text, calls, signal.Call, f.calls[calls[signal.Call].ID].Succeeded > 0)
		}
	}
}

// replay runs a stored program on this kernel, and notes that it has, even if it adds nothing.
func (f *Fuzzer) replay(text string) {
	p := f.parse(text).WithoutProps()
	request := exec.Request{Prog: p, Collect: exec.CollectCoverage}
	found, err := exec.Do(f.ctx, &f.urgent, request, func(result *exec.Result) []finding { return f.findings(p, result) })
	if err != nil || len(found) > 0 && (&triage{Fuzzer: f, queue: &f.urgent}).run(p, found, text) > 0 || f.ctx.Err() != nil {
		return
	}
	if err := f.cfg.Store.Add(f.cfg.Kernel, corpus.Record{Text: text, Signals: []corpus.Signal{{}}}); err != nil {
		f.stop(err)
	}
}
