package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/corpus"
)

func init() { register("corpus", corpusCheckCommand) }

func corpusCheckCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check that a workdir's database is whole",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			programs, err := readStore(workdir, (*corpus.Store).Check)
			if err != nil {
				return err
			}
			return a.result(map[string]int{"programs": programs}, func(w io.Writer) {
				fmt.Fprintf(w, "whole, with %d programs\n", programs)
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
