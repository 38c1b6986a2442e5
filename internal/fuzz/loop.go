package fuzz

import (
	"cmp"
	"math/rand/v2"

	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/schedule"
	"longtail/internal/fuzz/strategy"
	"longtail/internal/fuzz/triage"
)

// source is one guest's view of the fuzzer.
type source struct {
	fuzzer *Fuzzer
	next   exec.Supply
}

// NewSource returns the source of requests for a guest that has just started.
func (f *Fuzzer) NewSource() exec.Source {
	own := exec.Order(f.reruns.Next, f.supplyOf(f.cfg.Stages...))
	return source{f, exec.Order(f.rechecks.NewRound().Next, exec.Alternate(f.seeds.Next, own))}
}

// NewParallelSource is NewSource for a guest with several CPUs.
func (f *Fuzzer) NewParallelSource() exec.Source { return source{f, f.supplyOf(f.cfg.Parallel)} }

// Next implements exec.Source, within the limit on executions.
func (s source) Next() (request *exec.Request) {
	f := s.fuzzer
	if issued := f.issued.Add(1); f.cfg.MaxExecs == 0 || issued <= f.cfg.MaxExecs {
		request = s.next()
	}
	if request == nil {
		f.issued.Add(-1)
	}
	return request
}

// Done implements exec.Source.
func (s source) Done(request *exec.Request, result *exec.Result) {
	f := s.fuzzer
	if result.Status == exec.NotRun || result.Status == exec.Refused {
		f.issued.Add(-1)
	} else {
		f.cfg.Signal.Blocks.AddBlocks(result.Trace)
		for i := range result.Calls {
			if call := &result.Calls[i]; call.Succeeded() && request.Prog.Calls[i].HasOtherCommand() {
				call.Rejection = exec.OtherCommand
			}
		}
		for _, observer := range f.observers {
			observer.Observe(request.Prog, result)
		}
		if f.finished.Add(1) == f.cfg.MaxExecs {
			f.stop(ErrMaxExecs)
		}
	}
	request.Done(result)
}

// supplyOf returns the trials of the first stage that has one, with random numbers of its own.
func (f *Fuzzer) supplyOf(stages ...strategy.Stage) exec.Supply {
	rnd := rand.New(rand.NewPCG(f.cfg.Seed, uint64(f.sources.Add(1))))
	return func() *exec.Request {
		for _, stage := range stages {
			if trial := stage.Next(rnd); trial != nil {
				return f.requestFor(rnd, trial)
			}
		}
		return nil
	}
}

func (f *Fuzzer) requestFor(rnd *rand.Rand, trial *strategy.Trial) *exec.Request {
	var risks schedule.Risks
	if !trial.Exact {
		var skipped int
		f.hangs.Apply(rnd, trial.Prog)
		risks, skipped = f.crashes.Apply(rnd, trial.Prog)
		f.counters.Skipped.Add(int64(skipped))
	}
	return &exec.Request{
		Prog: trial.Prog, Collect: trial.Use.Collect(), OnlyNew: !trial.WholeTrace, Tolerant: true,
		Done: func(result *exec.Result) { f.finish(trial, risks, result) },
	}
}

// finish is where a trial's result comes back.
func (f *Fuzzer) finish(trial *strategy.Trial, risks schedule.Risks, result *exec.Result) {
	counters := f.counters.Strategy(trial.Strategy)
	if result.Status <= exec.TimedOut {
		risks.Survived()
		counters.Execs.Add(1)
		counters.Nanoseconds.Add(int64(result.Elapsed))
		if trial.Turn.Area != nil {
			trial.Turn.Charge(result.Elapsed)
			f.costs.Note(trial.Prog, result.Elapsed)
		}
	}
	if result.Status == exec.Lost && trial.Turn.Area != nil {
		trial.Turn.ChargeLoss(result.Elapsed)
	}
	var findings []feedback.Finding
	if trial.Use.Collect() == exec.CollectCoverage {
		findings = cmp.Or(trial.Feedback, f.cfg.Feedback).Findings(trial.Prog, result)
	}
	if trial.Observe != nil {
		trial.Observe(result, findings)
	}
	if len(findings) == 0 || trial.Use == strategy.ForCounting {
		return
	}
	trial.Turn.Credit(feedback.Blocks(findings))
	counters.Blocks.Add(int64(feedback.Blocks(findings)))
	if trial.Use == strategy.ForCorpus {
		f.startTriage(trial, findings, result)
		return
	}
	for _, found := range findings {
		found.PutBack()
	}
}

func (f *Fuzzer) startTriage(trial *strategy.Trial, findings []feedback.Finding, result *exec.Result) {
	findings, booked := f.triage.Afford(trial.Turn.Area, findings, result)
	if len(findings) == 0 {
		return
	}
	needed := triage.NeededCalls(findings, result)
	f.jobs.Go(func() {
		p := trial.Prog.Filter(func(call int) bool { return call < needed })
		outcome, err := f.triage.Run(f.ctx, triage.Job{Prog: p, Findings: findings, Queue: &f.reruns})
		f.stopAt(err)
		trial.Turn.Settle(outcome.Edges, outcome.Spent, booked)
		f.counters.Strategy(trial.Strategy).Edges.Add(int64(outcome.Edges))
	})
}
