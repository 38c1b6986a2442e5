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

// loadCorpus fills the pool, and starts to try the programs that are new to this kernel.
func (f *Fuzzer) loadCorpus() error {
	recallers := hooks[Recaller](f.cfg.Stages)
	var untried []string
	err := f.pool.Load(func(record corpus.Record, calls []*prog.Syscall) {
		for _, signal := range record.Signals {
			f.cfg.Signal.Seen.AddEdges(signal.Edges)
		}
		for _, recaller := range recallers {
			recaller.Recall(record, calls)
		}
		if len(record.Signals) == 0 {
			untried = append(untried, record.Text)
		}
	})
	if err != nil || len(untried) == 0 || len(recallers) > 0 || f.cfg.NoImports {
		return err
	}
	f.cfg.Log.Info("triaging the stored programs that are new to this kernel or these descriptions",
		"programs", len(untried))
	for first := range replayers {
		f.jobs.Go(func() {
			for i := first; i < len(untried) && f.ctx.Err() == nil; i += replayers {
				f.stopAt(f.replay(untried[i]))
			}
		})
	}
	return nil
}

// replay runs a stored program on this kernel, and notes that it has, even if it adds nothing.
func (f *Fuzzer) replay(text string) error {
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
