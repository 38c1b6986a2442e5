package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/corpus/exchange"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/prog"
	"longtail/internal/seed/intake"
	"longtail/internal/seed/llm"
)

func init() { register("seed", seedGenerateCommand) }

type generateFlags struct {
	taskFlags
	llm       llmFlags
	calls     []string
	like, out string
}

type generated struct {
	Call      string `json:"call"`
	Succeeded bool   `json:"succeeded"`
	// Text is the program in which the call succeeded or got furthest, if there is one.
	Text   string `json:"text"`
	Reason string `json:"reason"`
	Tokens int64  `json:"tokens"`
}

func seedGenerateCommand(a *app) *cobra.Command {
	var f generateFlags
	cmd := &cobra.Command{
		Use:   "generate",
		Short: "Write programs in which given calls succeed, with the planner or a model",
		Example: "  longtail seed generate --calls 'accept4,io_submit'\n" +
			"  longtail seed generate --like crash.prog --llm-url http://127.0.0.1:8080/v1",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(patterns(f.calls)) == 0 && f.like == "" {
				return diag.Usagef(
					"name --calls, or a program with --like; 'longtail calls --rare' lists calls that need seeds")
			}
			if err := cmp.Or(f.llm.check(), f.settle(a, cmd.Flags())); err != nil {
				return err
			}
			return a.generateSeeds(cmd.Context(), f)
		},
	}
	f.addFlags(cmd.Flags())
	f.llm.addFlags(cmd.Flags())
	cmd.Flags().StringSliceVar(&f.calls, "calls", nil, "the `calls` to make succeed: names, or prefixes ending in *")
	cmd.Flags().StringVar(&f.like, "like", "", "a `program` to take after; without --calls, its calls are the targets")
	cmd.Flags().StringVar(&f.out, "out", "",
		"the `directory` for the programs (default: generated_seeds in the workdir)")
	return cmd
}

func (a *app) generateSeeds(ctx context.Context, f generateFlags) (err error) {
	var like *prog.Prog
	if f.like != "" {
		like, err = readProgram(f.Target, f.like, false)
		if err != nil {
			return err
		}
		if len(f.calls) == 0 {
			f.calls = like.CallNames()
		}
	}
	calls, err := findCalls(f.Target, f.calls)
	f.out = cmp.Or(f.out, filepath.Join(f.workdir, intake.DirName))
	if err != nil {
		return err
	}
	var client *llm.Client
	f.Plan = calls
	if f.llm.URL != "" {
		f.Plan, client, err = nil, f.llm.connect(f.workdir, 0), disk.MkdirAll(f.workdir)
	}
	return cmp.Or(err, a.runTask(ctx, f.taskFlags, true, func(ctx context.Context, run *campaign.Campaign) error {
		planner, writer := run.Planner(), run.Seeds().Writer(client)
		if like != nil {
			planner.Follow(like)
		}
		for !planner.Idle() && ctx.Err() == nil {
			time.Sleep(100 * time.Millisecond)
		}
		for _, call := range calls {
			result, err := generateSeed(ctx, run, writer, llm.Job{Call: call, Like: like})
			if result.Text != "" {
				err = errors.Join(err, exchange.Write(f.out, exchange.FormatDir, []string{result.Text}))
			}
			if err == nil {
				err = a.result(result, result.print)
			}
			if err != nil {
				return err
			}
		}
		a.log.Info("the programs are written", "dir", f.out)
		return nil
	}))
}

func generateSeed(
	ctx context.Context, run *campaign.Campaign, writer *llm.Writer, job llm.Job,
) (result generated, err error) {
	result = (generated{Call: job.Call.Name, Reason: run.Calls().WhyNot(job.Call)})
	if result.Reason != "" {
		return result, nil
	}
	progress := writer.Planner.Progress(job.Call)
	written := llm.Written{Prog: progress.Best, Succeeded: progress.Solved}
	result.Reason = cmp.Or(progress.Stuck, "the descriptions allow no program to be generated for it")
	if writer.Client != nil {
		written, err = writer.Write(ctx, job)
		result.Reason = "none of the model's programs made it succeed"
	} else if progress.Solved {
		written.Prog, written.Succeeded, err = run.Confirm(ctx, progress.Best, job.Call)
		result.Reason = "it succeeded once, and not in a fresh process"
	}
	result.Succeeded = written.Succeeded
	result.Tokens = written.Tokens
	if written.Succeeded {
		result.Reason = ""
	}
	if written.Prog != nil {
		result.Text = written.Prog.Text()
	}
	return result, err
}

func (g generated) print(w io.Writer) {
	fmt.Fprintf(w, "%s: %s\n", g.Call, cmp.Or(g.Reason, "succeeds"))
}
