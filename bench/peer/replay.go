package main

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"longtail/bench/internal/side"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/vm/qemu"
)

// replay asks for programs to be run once each, in a new guest.
type replay struct {
	Programs []program
	Stock    bool
	Procs    int
	// Passes asks for the programs to be run as in fuzzing: once to warm the emulator up, and then
	// so many times on the clock.
	Passes, Loops int
}

// replayed is what came of a replay.
type replayed struct {
	// Seconds is the mean time of a pass.
	Seconds float64
	// Blocks gives, for each program, the distinct PCs so far; FinalBlocks those of the final corpus.
	Blocks      []int
	FinalBlocks int
	// EdgesShown counts those of the programs' stored Edges that showed again.
	Edges, EdgesShown int
}

// replayJob runs a replay in a process of its own, since that is what can be pinned.
func (b *bench) replayJob(name string, describe func() (replay, error)) side.Job {
	return func(ctx context.Context, core string) error {
		_, err := side.Kept(b.out, name, func(dir string) (replayed, error) {
			self, selfErr := os.Executable()
			r, err := describe()
			err = errors.Join(err, selfErr, side.WriteJSON(filepath.Join(dir, "request.json"), r))
			if err != nil {
				return replayed{}, err
			}
			cmd := side.Pinned(ctx, core, self, "-out", b.out, "-setting", b.setting, "-profile", b.profile,
				"-replay", name)
			cmd.Stderr = os.Stderr
			if err := cmd.Run(); err != nil {
				return replayed{}, err
			}
			return side.Load[replayed](b.out, filepath.Join(name, "result"))
		})
		return err
	}
}

func (b *bench) replayGuest(r replay) (cfg guests.Config, err error) {
	cfg = guests.Config{
		Config: qemu.Config{Kernel: b.kernel.Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: side.MemoryMiB},
		Procs:  r.Procs,
	}
	if !r.Stock {
		return cfg, nil
	}
	best, err := b.bestSetting()
	checkout, checkoutErr := flatrpc.OpenCheckout(b.syzkaller, "", b.target)
	cfg.Procs = best.procs
	cfg.Stock = &guests.Stock{Checkout: checkout, Options: flatrpc.Options{Slowdown: best.slowdown}}
	return cfg, errors.Join(err, checkoutErr)
}

// replayHere is the process that replayJob starts.
func (b *bench) replayHere(ctx context.Context, name string) error {
	r, err := side.Load[replay](b.out, filepath.Join(name, "request"))
	cfg, cfgErr := b.replayGuest(r)
	if err := errors.Join(err, cfgErr); err != nil {
		return err
	}
	var requests []exec.Request
	traces := make([][]uint64, len(r.Programs))
	var outcome replayed
	timed := r.Passes > 0
	for i, each := range r.Programs {
		p, err := b.target.Parse(each.Text, prog.Lenient)
		if err != nil {
			return err
		}
		requests = append(requests, exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: !timed, OnlyNew: timed,
			Tolerant: timed, Done: func(result *exec.Result) {
				if !timed {
					traces[i] = outcome.note(each, result)
				}
			}})
	}
	runner, err := guests.NewRunner(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer runner.Close()
	err = runner.RunAll(ctx, requests)
	if err == nil && timed {
		for i := range requests {
			requests[i].Loops = r.Loops
		}
		began := time.Now()
		err = runner.RunAll(ctx, slices.Repeat(requests, r.Passes))
		outcome.Seconds = time.Since(began).Seconds() / float64(r.Passes)
	}
	all, final := cover.NewSet(), cover.NewSet()
	for i, trace := range traces {
		for _, pc := range trace {
			all.Add(uint32(pc))
			if r.Programs[i].Final {
				final.Add(uint32(pc))
			}
		}
		outcome.Blocks, outcome.FinalBlocks = append(outcome.Blocks, all.Len()), final.Len()
	}
	return errors.Join(err, side.WriteJSON(filepath.Join(b.out, name, "result.json"), outcome))
}

// note checks a program's stored edges, and returns its distinct PCs.
func (r *replayed) note(p program, result *exec.Result) (blocks []uint64) {
	for _, signal := range p.Signals {
		r.Edges += len(signal.Edges)
		if signal.Call < len(result.Calls) {
			r.EdgesShown += len(cover.Keep(signal.Edges, result.Calls[signal.Call].Trace))
		}
	}
	for _, call := range result.Calls {
		blocks = append(blocks, call.Trace...)
	}
	return slices.Clone(cover.Blocks(blocks))
}
