package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/seed/intake"
)

func init() { register("seed", seedListCommand) }

func seedListCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "Show the verdict of each seed that a workdir has been given",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			verdicts, err := readStore(workdir, intake.Verdicts)
			if err != nil {
				return err
			}
			return a.result(verdicts, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "SOURCE\tVERDICT\tNEW EDGES\tREASON")
				for _, v := range verdicts {
					fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", diag.Printable(v.Source), v.State, v.Gain,
						diag.Printable(v.Reason))
				}
				table.Flush()
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
