package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/diag"
)

func init() { register("", callsCommand) }

func callsCommand(a *app) *cobra.Command {
	var workdir string
	var rare bool
	cmd := &cobra.Command{
		Use:     "calls [WORKDIR...]",
		Short:   "Say how each call has fared, and why some do not work",
		Example: "  longtail calls\n  longtail calls --rare run1 run2 run3",
		RunE: func(cmd *cobra.Command, workdirs []string) error {
			if len(workdirs) == 0 || cmd.Flags().Changed("workdir") {
				workdirs = append(workdirs, workdir)
			}
			if len(workdirs) > 1 && !rare {
				return diag.Usagef("several workdirs can be read only with --rare")
			}
			var runs [][]campaign.CallState
			for _, dir := range workdirs {
				states, err := readStore(dir, campaign.CallStates)
				runs = append(runs, states)
				if err != nil {
					return err
				}
			}
			states := runs[0]
			if rare {
				states = campaign.Rare(runs)
			}
			return a.result(states, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "CALL\tSTATE\tTIMES CALLED\tSUCCEEDED\tPROGRAMS KEPT\tTHEIR EDGES\tWHY IT FAILS")
				for _, c := range states {
					fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%s\n", c.Name, c.State, c.Execs, c.Succeeded, c.Inputs,
						c.Coverage, c.Reason)
				}
				table.Flush()
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	cmd.Flags().BoolVar(&rare, "rare", false, "list only the calls that do not work yet, the most promising first")
	return cmd
}
