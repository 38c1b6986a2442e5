package cli

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
)

func init() { register("", callsCommand) }

func callsCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "calls",
		Short: "Say how each call has fared, and why some are disabled or avoided",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			store, err := corpus.OpenExisting(workdir)
			if err != nil {
				return err
			}
			defer store.Close()
			states, err := campaign.CallStates(store)
			if err != nil {
				return err
			}
			return a.result(states, func(w io.Writer) {
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "CALL\tSTATE\tMADE\tSUCCEEDED\tREASON")
				for _, c := range states {
					fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%s\n", c.Name, c.State, c.Execs, c.Succeeded, c.Reason)
				}
				table.Flush()
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
