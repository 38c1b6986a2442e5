package fuzz

import (
	"crypto/sha1"
	"errors"
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Keys of the store's state. The blocks' key ends with the kernel's identity.
const (
	statsKey  = "stats"
	blocksKey = "blocks/"
)

type savedStats struct {
	Execs int64                `json:"execs"`
	Calls map[string]CallStats `json:"calls"`
}

// Save stores the statistics. Programs are stored as they are found.
func (f *Fuzzer) Save() error {
	// Calls that today's descriptions lack keep their counts.
	saved := savedStats{Calls: map[string]CallStats{}}
	if err := f.cfg.Store.Load(statsKey, &saved); err != nil {
		return err
	}
	f.mu.Lock()
	saved.Execs = f.totals.earlierExecs + f.totals.execs
	for id, state := range f.calls {
		if state.Execs > 0 {
			saved.Calls[f.cfg.Target.Syscalls[id].Name] = state.CallStats
		}
	}
	f.mu.Unlock()
	return errors.Join(f.cfg.Store.Save(statsKey, saved), f.cfg.Store.Save(blocksKey+f.cfg.Kernel, f.blocks.Values()))
}

// resume loads what earlier runs stored. Nothing stored is ever deleted: a program that does not
// fit today's descriptions or kernel may fit tomorrow's.
func (f *Fuzzer) resume() error {
	var saved savedStats
	var blocks []uint32
	records, err := f.cfg.Store.Records(f.cfg.Kernel)
	if err := errors.Join(err, f.cfg.Store.Load(statsKey, &saved), f.cfg.Store.Load(blocksKey+f.cfg.Kernel, &blocks)); err != nil {
		return err
	}
	f.totals.earlierExecs = saved.Execs
	for name, stats := range saved.Calls {
		if call := f.cfg.Target.Syscall(name); call != nil {
			f.calls[call.ID].CallStats = stats
		}
	}
	for _, block := range blocks {
		f.blocks.Add(block)
	}
	var untried []*prog.Prog
	for _, record := range records {
		f.programs[sha1.Sum([]byte(record.Text))] = true
		switch p := f.usable(record); {
		case p == nil:
			f.totals.unusable++
		case len(record.Signals) == 0:
			untried = append(untried, p)
		default:
			f.readmit(p, record.Signals)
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

func (f *Fuzzer) usable(record corpus.Record) *prog.Prog {
	p, err := f.cfg.Target.Parse(record.Text, prog.Lenient)
	if err != nil || len(p.Calls) == 0 || slices.ContainsFunc(p.Calls, func(c *prog.Call) bool { return !f.enabled[c.Meta.ID] }) {
		return nil
	}
	return p
}

func (f *Fuzzer) readmit(p *prog.Prog, signals []corpus.Signal) {
	for _, signal := range signals {
		for _, edge := range signal.Edges {
			if f.edges.Add(edge) {
				f.totals.corpusEdges++
			}
		}
		if signal.Call >= 0 && signal.Call < len(p.Calls) && len(signal.Edges) > 0 {
			f.admit(&entry{prog: p, call: signal.Call, edges: len(signal.Edges), cost: signal.Cost})
		}
	}
}

// replay runs a stored program on this kernel, and notes that it has, even if it adds nothing.
func (f *Fuzzer) replay(p *prog.Prog) {
	request := exec.Request{Prog: p, Collect: exec.CollectCoverage}
	found, err := exec.Do(f.ctx, &f.urgent, request, func(result *exec.Result) []finding { return f.findings(p, result) })
	if err != nil || len(found) > 0 && f.triage(p, found, false) > 0 || f.ctx.Err() != nil {
		return
	}
	if err := f.cfg.Store.Add(f.cfg.Kernel, corpus.Record{Text: p.Text(), Signals: []corpus.Signal{{}}}); err != nil {
		f.stop(err)
	}
}
