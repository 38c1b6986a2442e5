package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/corpus"
)

func init() { register("corpus", corpusStatsCommand) }

func corpusStatsCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "stats",
		Short: "Count the programs of a workdir",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			programs, err := readStore(workdir, (*corpus.Store).Count)
			if err != nil {
				return err
			}
			return a.result(map[string]int{"programs": programs}, func(w io.Writer) {
				fmt.Fprintln(w, programs, "programs")
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
