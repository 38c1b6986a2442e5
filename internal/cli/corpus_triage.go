package cli

import (
	"context"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
)

func init() { register("corpus", corpusTriageCommand) }

func corpusTriageCommand(a *app) *cobra.Command {
	var f taskFlags
	var out corpusOutput
	cmd := &cobra.Command{
		Use:   "triage PATH",
		Short: "Split the programs into one minimised program for each call that finds something",
		Long:  "Run the workdir's programs, split them into one minimised program for each call that finds something,\nwrite those to PATH and exit. The workdir's corpus is not changed.",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := out.settle(args[0]); err != nil {
				return err
			}
			texts, err := readStore(f.workdir, (*corpus.Store).Texts)
			if err == nil {
				err = f.settle(a, cmd.Flags())
			}
			if err != nil {
				return err
			}
			return a.runTask(cmd.Context(), f, false, func(_ context.Context, run *campaign.Campaign) error {
				split, err := a.triage(run, texts)
				if err != nil {
					return err
				}
				return a.writeCorpus(out, split)
			})
		},
	}
	f.addFlags(cmd.Flags())
	out.addFormatFlag(cmd.Flags())
	return cmd
}

func (a *app) triage(run *campaign.Campaign, texts []string) ([]string, error) {
	var group errgroup.Group
	var invalid atomic.Int64
	group.SetLimit(intake.AtOnce)
	for _, text := range texts {
		group.Go(func() error {
			verdict, err := run.Seeds().Submit("corpus", text)
			if verdict.State == seed.Invalid {
				invalid.Add(1)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if invalid.Load() > 0 {
		a.log.Warn("some programs do not fit these descriptions and calls, and are left out",
			"programs", invalid.Load())
	}
	return run.Texts()
}
