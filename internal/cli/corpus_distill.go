package cli

import (
	"github.com/spf13/cobra"

	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/seed/stored"
)

func init() { register("corpus", corpusDistillCommand) }

func corpusDistillCommand(a *app) *cobra.Command {
	var spec targetSpec
	var out corpusOutput
	var workdir string
	var patterns []string
	var best int
	cmd := &cobra.Command{
		Use:   "distill PATH",
		Short: "Write a small set of programs to share: one for each hard call, or the best few",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if best < 0 || best > 0 && len(patterns) > 0 {
				return diag.Usagef("--best must be above 0, and cannot be combined with --calls")
			}
			if err := out.settle(args[0]); err != nil {
				return err
			}
			target, err := a.loadTarget(spec)
			if err != nil {
				return err
			}
			calls, err := findCalls(target, patterns)
			if err != nil {
				return err
			}
			texts, err := readStore(workdir, func(store *corpus.Store) ([]string, error) {
				if best > 0 {
					return stored.BestPrograms(store, target, best)
				}
				return stored.ProgramsFor(store, target, calls)
			})
			if err != nil {
				return err
			}
			return a.writeCorpus(out, texts)
		},
	}
	spec.addFlags(cmd.Flags())
	out.addFormatFlag(cmd.Flags())
	addWorkdirFlag(cmd.Flags(), &workdir)
	cmd.Flags().StringSliceVar(&patterns, "calls", nil,
		"one program for each of these `calls` (default: those that succeed less than one time in ten)")
	cmd.Flags().IntVar(&best, "best", 0, "write the `N` programs that have found the most")
	return cmd
}
