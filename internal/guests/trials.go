package guests

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"longtail/internal/cover/codemap"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/exec/native"
	"longtail/internal/kernel"
	"longtail/internal/repro"
	"longtail/internal/vm"
)

const (
	// roundsLimit ends a trial whose programs are too slow for all its rounds.
	roundsLimit = 20 * time.Second
	// Tracing slows the calls down, so of a recipe's rounds only one in so many is traced.
	tracedEvery = 10
)

// Try implements repro.Guests. It ends the guest, so that the next trial has a new one.
func (r *Runner) Try(ctx context.Context, recipe repro.Recipe, linger time.Duration) (repro.Outcome, error) {
	return r.tryIn(ctx, "", recipe, linger)
}

func (r *Runner) tryIn(
	ctx context.Context, sandbox string, recipe repro.Recipe, linger time.Duration,
) (repro.Outcome, error) {
	return fairly(func() (repro.Outcome, error) { return r.tryOnce(ctx, sandbox, recipe, linger) })
}

// fairly repeats a trial whose guest the host has brought down, since that says nothing of the kernel.
func fairly(trial func() (repro.Outcome, error)) (outcome repro.Outcome, err error) {
	for range vm.EmulationTries {
		outcome, err = trial()
		if err != nil || outcome.Report == nil || outcome.Report.Kind != crash.KindHost {
			break
		}
	}
	return outcome, err
}

func (r *Runner) tryOnce(
	ctx context.Context, sandbox string, recipe repro.Recipe, linger time.Duration,
) (repro.Outcome, error) {
	if err := r.revive(ctx); err != nil {
		return repro.Outcome{}, err
	}
	calls, byProgram := repro.NewCalls(recipe)
	// Tolerant requests meet the network as earlier ones have left it, but share few procs.
	var round []exec.Request
	for i, p := range recipe.Programs {
		record := func(result *exec.Result) {
			byProgram[i].Record(result)
			if recipe.Observe != nil {
				recipe.Observe(i, result)
			}
		}
		round = append(round, exec.Request{
			Prog: p, Tolerant: !recipe.Parallel, Fresh: true, Sandbox: sandbox, Done: record,
		})
	}
	batches := slices.Collect(slices.Chunk(round, 1))
	if recipe.Parallel {
		batches = [][]exec.Request{slices.Repeat(round, 2)}
	}
	began := time.Now()
	for i := 0; i < recipe.Rounds && time.Since(began) < roundsLimit && r.guest.Err() == nil; i++ {
		collect := exec.CollectNothing
		if recipe.Traced && i%tracedEvery == 0 || recipe.Observe != nil {
			collect = exec.CollectCoverage
		}
		for _, batch := range batches {
			r.runBatch(batch, collect)
		}
	}
	select {
	case <-r.guest.Done():
	case <-time.After(linger):
	}
	r.scanLeaks()
	outcome := r.outcomeOf(r.stopGuest())
	outcome.Calls = calls
	return outcome, ctx.Err()
}

// runBatch waits until requests are done, or the guest is down.
func (r *Runner) runBatch(batch []exec.Request, collect exec.Collect) {
	done := make(chan struct{}, len(batch))
	for _, request := range batch {
		record := request.Done
		request.Collect = collect
		request.Done = func(result *exec.Result) {
			record(result)
			done <- struct{}{}
		}
		r.queue.Submit(&request)
	}
	for range batch {
		select {
		case <-done:
		case <-r.guest.Done():
		}
	}
}

// TryC implements repro.Guests.
func (r *Runner) TryC(ctx context.Context, source string, linger time.Duration) (repro.Outcome, error) {
	binary, err := native.CompileC(ctx, r.guests.Arch, source)
	var outcome repro.Outcome
	if err == nil {
		outcome, err = r.TryBinary(ctx, binary, linger)
	}
	if err != nil {
		return outcome, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", repro.ErrNoC, err))
	}
	return outcome, nil
}

// TryBinary runs a static program in a guest that has nothing set up for it.
func (r *Runner) TryBinary(ctx context.Context, binary []byte, linger time.Duration) (repro.Outcome, error) {
	if r.guests.Kernel == "" || r.guests.OnHosts() {
		return repro.Outcome{}, errors.New("there is no kernel to boot")
	}
	return fairly(func() (repro.Outcome, error) {
		loss, console, err := r.guests.bare.Run(ctx, binary, linger, r.noise())
		outcome := r.outcomeOf(loss)
		outcome.Log = cmp.Or(outcome.Log, console)
		return outcome, err
	})
}

// Patience implements repro.Guests.
func (r *Runner) Patience() time.Duration { return r.guests.features.Patience }

// Kernel implements repro.Guests.
func (r *Runner) Kernel() repro.Kernel {
	g := r.guests
	// What cannot be read is left out, and a verdict that needed it says so.
	config, _ := kernel.ReadConfig(cmp.Or(g.Kernel, g.Vmlinux))
	code := func() *codemap.Map {
		r.readCode.Do(func() {
			var err error
			r.code, err = codemap.Read(g.symbols())
			if err != nil {
				g.log.Info("runs are judged without the kernel's lines", "error", err)
			}
		})
		return r.code
	}
	return repro.Kernel{Config: config, Faults: r.guests.features.Faults, Symbols: g.symbols, Code: code}
}

func (r *Runner) outcomeOf(loss *exec.Loss) (outcome repro.Outcome) {
	if loss == nil {
		return outcome
	}
	outcome.Report, outcome.Log = r.guests.Diagnose(loss), LogOf(loss)
	for _, e := range loss.Recent {
		if e.InCall != nil {
			outcome.Culprit = e.Prog
			outcome.Call = e.Call
		}
	}
	return outcome
}
