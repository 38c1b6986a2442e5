package fuzz

import (
	"crypto/sha1"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"weak"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// resume loads what earlier runs stored. A program that does not fit today's descriptions or kernel
// stays in the store: it may fit tomorrow's.
func (f *Fuzzer) resume() error {
	if err := f.cfg.Store.UseKernel(f.cfg.Kernel); err != nil {
		return err
	}
	saved, savedErr := LoadSaved(f.cfg.Store)
	blocks, blocksErr := LoadBlocks(f.cfg.Store, f.cfg.Kernel)
	records, err := f.cfg.Store.Records(f.cfg.Kernel)
	if err := errors.Join(err, savedErr, blocksErr); err != nil {
		return err
	}
	if err := f.forgetChanged(records); err != nil {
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
	if f.cfg.OwnBlocks {
		f.earlierBlocks, blocks = blocks, nil
	}
	for _, block := range blocks {
		f.blocks.Add(block)
	}
	var untried []string
	for _, record := range records {
		calls := f.cfg.Target.CallsIn(record.Text)
		f.witnesses.add(slices.Clone(record.Blocks))
		switch f.countProgram(record.Text, calls); {
		case !f.canMake(calls):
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
	if len(untried) > 0 {
		f.cfg.Log.Info("triaging the stored programs that are new to this kernel or these descriptions", "programs", len(untried))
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

// lazily returns a stored program, which is parsed again whenever the collector has taken it.
func (f *Fuzzer) lazily(text string, calls []*prog.Syscall) func() *prog.Prog {
	var parsed atomic.Pointer[weak.Pointer[prog.Prog]]
	return func() (p *prog.Prog) {
		if last := parsed.Load(); last != nil {
			p = last.Value()
		}
		if p != nil {
			return p
		}
		// It has been run, so only a change of descriptions that no digest shows can make it fail.
		if p = f.parse(text); p == nil || len(p.Calls) != len(calls) {
			p = f.cfg.Target.DefaultProg(calls...)
		}
		parsed.Store(new(weak.Make(p)))
		return p
	}
}

func (f *Fuzzer) readmit(record corpus.Record, calls []*prog.Syscall) {
	program, hash := f.lazily(record.Text, calls), sha1.Sum([]byte(record.Text))
	for _, signal := range record.Signals {
		if signal.Call >= 0 && signal.Call < len(calls) && len(signal.Edges) > 0 {
			f.edges.AddEdges(signal.Edges)
			e := f.admit(program, hash, calls, signal)
			f.followUp(e.area, e)
			f.planner.Learn(record.Text, calls, signal.Call, f.seemsToSucceed(calls, signal.Call))
		}
	}
}

// seemsToSucceed guesses at what the store does not hold.
func (f *Fuzzer) seemsToSucceed(calls []*prog.Syscall, call int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.calls[calls[call].ID].Succeeded > 0 && f.planner.HasResources(calls, call)
}

// replay runs a stored program on this kernel, and notes that it has, even if it adds nothing.
func (f *Fuzzer) replay(text string) {
	p, completed := f.parse(text).WithoutProps(), false
	found, err := exec.Do(f.ctx, &f.urgent, exec.Request{Prog: p, Collect: exec.CollectCoverage}, func(result *exec.Result) []finding {
		completed = result.Status == exec.Completed
		return f.findings(p, result)
	})
	if err != nil || len(found) > 0 && (&triage{Fuzzer: f, queue: &f.urgent}).run(p, found, text) > 0 || f.ctx.Err() != nil {
		return
	}
	// Only a program that ran as it was written, and showed nothing new, is known to be needless.
	signal := corpus.Signal{}
	if _, mended := f.cfg.Target.Parse(text, prog.Strict); mended != nil || !completed || len(found) > 0 {
		signal.Call = -1
	}
	pruned, err := f.cfg.Store.Replace(f.cfg.Kernel, corpus.Record{Text: text, Signals: []corpus.Signal{signal}}, nil)
	if err != nil {
		f.stop(err)
	} else if len(pruned) > 0 {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.uncountProgram(sha1.Sum([]byte(text)), p.Syscalls())
	}
}

// forgetChanged takes the signals from the records that make a call whose description has changed.
func (f *Fuzzer) forgetChanged(records []corpus.Record) error {
	digests := map[string]uint64{}
	if err := f.cfg.Store.Load(digestsKey+f.cfg.Kernel, &digests); err != nil {
		return err
	}
	changed := map[*prog.Syscall]bool{}
	for name, digest := range f.digests {
		if before, known := digests[name]; known && before != digest {
			changed[f.cfg.Target.Syscall(name)] = true
		}
		digests[name] = digest
	}
	var hashes []string
	for i := 0; i < len(records) && len(changed) > 0; i++ {
		if r := &records[i]; len(r.Signals) > 0 && slices.ContainsFunc(f.cfg.Target.CallsIn(r.Text), func(call *prog.Syscall) bool { return changed[call] }) {
			hashes, r.Signals, r.Blocks = append(hashes, corpus.Hash(r.Text)), nil, nil
		}
	}
	if err := f.cfg.Store.Forget(f.cfg.Kernel, hashes); err != nil {
		return err
	}
	return f.cfg.Store.Save(digestsKey+f.cfg.Kernel, digests)
}

func (f *Fuzzer) canMake(calls []*prog.Syscall) bool {
	return len(calls) > 0 && !slices.ContainsFunc(calls, func(call *prog.Syscall) bool { return call == nil || !f.enabled[call.ID] })
}
