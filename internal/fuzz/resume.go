package fuzz

import (
	"longtail/internal/corpus"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/triage"
	"longtail/internal/prog"
)

// This many stored programs are tried at once, which keeps a machine's guests busy.
const replayers = 64

// Fuzzing starts with this many stored programs. Those of another kernel are parsed too, in a tenth of a second.
const programsToStart = 2000

// loadCorpus returns once fuzzing can start. The rest of a large corpus comes in meanwhile.
func (f *Fuzzer) loadCorpus() error {
	ready := make(chan error, 2)
	f.jobs.Go(func() {
		untried, err := f.fillPool(func() { ready <- nil })
		f.stopAt(err)
		if err == nil {
			f.replayAll(untried)
		}
		ready <- err
	})
	return <-ready
}

// fillPool returns the hashes of the programs that are to be tried, since they are new to this kernel.
func (f *Fuzzer) fillPool(hasEnough func()) (untried []string, err error) {
	recallers := hooks[Recaller](f.cfg.Stages)
	loaded := 0
	err = f.pool.Load(func(record corpus.Record, calls []*prog.Syscall) {
		for _, signal := range record.Signals {
			f.cfg.Signal.Seen.AddEdges(signal.Edges)
		}
		for _, recaller := range recallers {
			recaller.Recall(record, calls)
		}
		// A recaller chooses among all programs, and runs them itself.
		if len(recallers) > 0 {
			return
		}
		if len(record.Signals) == 0 && !f.cfg.NoImports {
			untried = append(untried, corpus.Hash(record.Text))
		}
		loaded++
		if loaded == programsToStart {
			hasEnough()
		}
	})
	if unusable := f.pool.Counts().Unusable; unusable > 0 {
		f.cfg.Log.Warn("some stored programs do not fit these descriptions and calls; they stay in the workdir, unused",
			"programs", unusable)
	}
	return untried, err
}

func (f *Fuzzer) replayAll(hashes []string) {
	if len(hashes) == 0 {
		return
	}
	f.cfg.Log.Info("triaging the stored programs that are new to this kernel or these descriptions",
		"programs", len(hashes))
	for first := range replayers {
		f.jobs.Go(func() {
			for i := first; i < len(hashes) && f.ctx.Err() == nil; i += replayers {
				f.stopAt(f.replay(hashes[i]))
			}
		})
	}
}

// replay runs a stored program on this kernel, and notes that it has, even if it adds nothing.
func (f *Fuzzer) replay(hash string) error {
	stored, err := f.cfg.Store.Program(hash)
	if stored == nil {
		return err
	}
	text := stored.Text
	p, _ := f.cfg.Target.Parse(text, prog.Lenient)
	p = p.WithoutProps()
	completed := false
	request := exec.Request{Prog: p, Collect: exec.CollectCoverage}
	findings, _ := exec.Do(f.ctx, &f.reruns, request, func(result *exec.Result) []feedback.Finding {
		completed = result.Status == exec.Completed
		return f.cfg.Signal.Findings(p, result)
	})
	if len(findings) > 0 {
		outcome, err := f.triage.Run(f.ctx, triage.Job{Prog: p, Findings: findings, Queue: &f.reruns, Text: text})
		if err != nil || outcome.Edges > 0 {
			return err
		}
	}
	if f.ctx.Err() != nil {
		return nil
	}
	// Only a program that ran as it was written, and showed nothing new, is known to be needless.
	_, mended := f.cfg.Target.Parse(text, prog.Strict)
	return f.pool.MarkTried(text, mended == nil && completed && len(findings) == 0)
}
