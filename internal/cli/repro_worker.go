package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/corpus/exchange"
	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/prog"
	"longtail/internal/repro"
	"longtail/internal/repro/judge"
	"longtail/internal/repro/queue"
)

func init() {
	register("repro-worker", func(a *app) *cobra.Command {
		return workerCommand(a, "run-once CONFIG WORKER [LEASE_SECS] [MAX_REPLAY_ATTEMPTS]",
			"Reproduce the next entry of the queue", false)
	})
	register("repro-worker", func(a *app) *cobra.Command {
		return workerCommand(a, "run-batch CONFIG WORKER [MAX_ITEMS] [LEASE_SECS] [MAX_REPLAY_ATTEMPTS]",
			"Reproduce the next ten entries, or MAX_ITEMS", true)
	})
}

// workerReport and batchReport have syzkaller-rust's fields.
type workerReport struct {
	Claimed         bool   `json:"claimed"`
	AttemptNumber   int    `json:"queue_attempt_number"`
	Planned         int    `json:"replay_attempts_planned"`
	Run             int    `json:"replay_attempts_run"`
	Type            string `json:"artifact_type,omitempty"`
	Signature       string `json:"signature,omitempty"`
	Summary         string `json:"summary,omitempty"`
	Outcome         string `json:"queue_outcome,omitempty"`
	CrashTitle      string `json:"crash_title,omitempty"`
	Error           string `json:"worker_error,omitempty"`
	Reproduced      bool   `json:"reproduced"`
	RequestTimedOut bool   `json:"request_timed_out"`
	Hanged          bool   `json:"hanged"`
	OutputLength    int    `json:"output_len"`
	UsedProgramIR   bool   `json:"used_program_ir"`
}

type batchReport struct {
	Worker     string         `json:"worker_id"`
	MaxItems   int            `json:"max_items"`
	Claimed    int            `json:"claimed_items"`
	Reproduced int            `json:"reproduced_items"`
	TimedOut   int            `json:"timed_out_items"`
	Failed     int            `json:"failed_items"`
	Drained    bool           `json:"queue_drained"`
	Reports    []workerReport `json:"reports"`
}

type worker struct {
	*app
	fuzzFlags
	name     string
	lease    time.Duration
	attempts int
	// runner is started for the first entry, so an empty queue boots nothing.
	runner *guests.Runner
}

func workerCommand(a *app, use, short string, isBatch bool) *cobra.Command {
	w, most := &worker{app: a}, 4
	if isBatch {
		most++
	}
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.RangeArgs(2, most),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			batch := batchReport{Worker: args[1], MaxItems: 1, Reports: []workerReport{}}
			w.configPath = args[0]
			w.name = args[1]
			args = args[2:]
			if isBatch {
				batch.MaxItems, err = numberAt(args, 0, "MAX_ITEMS", 10)
				args = args[min(len(args), 1):]
			}
			seconds, leaseErr := numberAt(args, 0, "LEASE_SECS", defaultLeaseSeconds)
			attempts, attemptsErr := numberAt(args, 1, "MAX_REPLAY_ATTEMPTS", 3)
			w.lease = time.Duration(seconds) * time.Second
			w.attempts = attempts
			err = errors.Join(err, leaseErr, attemptsErr, w.settle(a, cmd.Flags()))
			if err == nil {
				err = w.runBatch(cmd.Context(), &batch)
			}
			switch {
			case err != nil:
				return err
			case isBatch:
				return a.printJSON(batch)
			}
			return a.printJSON(append(batch.Reports, workerReport{Planned: attempts})[0])
		}}
	w.addReproFlags(cmd.Flags())
	addWorkdirFlag(cmd.Flags(), &w.workdir)
	return cmd
}

func (w *worker) runBatch(ctx context.Context, batch *batchReport) (err error) {
	q := queue.Of(w.workdir)
	_, err = q.Sync()
	if err == nil {
		w.Target, err = w.loadTarget(w.spec)
	}
	err = errors.Join(err, w.check())
	if err != nil {
		return err
	}
	next, err := q.Peek(queue.Any)
	batch.Drained = next == nil
	if next == nil {
		return err
	}
	w.guest.Setup = w.setup()
	w.runner, err = w.startRunner(ctx, &w.guest)
	if err != nil {
		return err
	}
	defer w.runner.Close()
	for batch.Claimed < batch.MaxItems && ctx.Err() == nil {
		e, err := q.Claim(w.name, w.lease, queue.Any)
		batch.Drained = e == nil
		if e == nil || err != nil {
			return err
		}
		report := w.work(ctx, q, *e)
		batch.Claimed++
		batch.Reports = append(batch.Reports, report)
		if report.Reproduced {
			batch.Reproduced++
		} else {
			batch.Failed++
		}
	}
	return ctx.Err()
}

func (w *worker) work(ctx context.Context, q queue.Queue, e queue.Entry) workerReport {
	r := workerReport{
		Claimed: true, AttemptNumber: e.Attempts + 1, Planned: w.attempts, Type: e.Type, Signature: e.Signature,
		Summary: e.Summary, Outcome: queue.Failed,
	}
	err := q.Work(ctx, e, w.lease, func() (string, error) {
		attempt := w.reproduceCrash
		if e.Type == queue.Timeout {
			attempt = w.replayTimeout
		}
		err := attempt(ctx, e, &r)
		r.Reproduced = r.Reproduced && err == nil
		if !r.Reproduced {
			return queue.Failed, err
		}
		r.Outcome = "reproduced"
		return queue.Succeeded, nil
	})
	if err != nil {
		r.Error = err.Error()
	}
	return r
}

func (w *worker) reproduceCrash(ctx context.Context, e queue.Entry, r *workerReport) error {
	job := repro.Job{Attempts: w.attempts, Budget: campaign.ReproBudget, Progress: judge.LogProgress(w.log)}
	r.UsedProgramIR = crash.Crash{Dir: filepath.Join(w.workdir, e.Directory)}.RustPrograms() != nil
	result, err := w.runner.ReproduceEntry(ctx, w.Target, crash.NewStore(w.workdir), e, job)
	r.Run = result.Attempts
	r.Reproduced = result.Programs != nil
	r.OutputLength = len(result.Outcome.Log)
	if r.Reproduced {
		r.CrashTitle = result.Title
	}
	return err
}

// readTimeout reads a timeout's program. syzkaller-rust's is only a listing, and has its data in a file beside it.
func readTimeout(target *prog.Target, path string) (p *prog.Prog, usedIR bool, err error) {
	saved := filepath.Join(filepath.Dir(path), crash.RustProgramFile)
	if _, err := os.Stat(saved); err != nil {
		p, err = readProgram(target, path, false)
		return p, false, err
	}
	text, err := disk.ReadInput(saved, crash.MaxLogSize)
	if err != nil {
		return nil, false, err
	}
	p, err = exchange.ReadSaved(target, text)
	if err != nil {
		return nil, false, fmt.Errorf("%s: %w", saved, err)
	}
	return p, true, nil
}

func (w *worker) replayTimeout(ctx context.Context, e queue.Entry, r *workerReport) error {
	p, usedIR, err := readTimeout(w.Target, filepath.Join(w.workdir, e.ProgramPath))
	r.UsedProgramIR = usedIR
	for ; err == nil && r.Run < w.attempts && !r.Reproduced; r.Run++ {
		var report *crash.Report
		report, err = w.runner.Run(ctx, exec.Request{Prog: p, Fresh: true}, func(result *exec.Result) {
			r.Hanged = result.Status == exec.TimedOut
			r.OutputLength = len(result.Output)
		})
		r.Reproduced = r.Hanged
		if report != nil {
			r.CrashTitle = report.Title
		}
	}
	return err
}
