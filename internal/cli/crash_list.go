package cli

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
)

func init() { register("crash", crashListCommand) }

func openCrashes(workdir string) (*crash.Store, error) {
	if _, err := os.Stat(workdir); err != nil {
		return nil, fmt.Errorf("no workdir: %w; name one with --workdir", err)
	}
	return crash.NewStore(workdir), nil
}

func crashListCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the crashes, in the order that they were found",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			store, err := openCrashes(workdir)
			if err != nil {
				return err
			}
			crashes, err := store.List()
			if err != nil {
				return err
			}
			return a.result(crashes, func(w io.Writer) {
				if len(crashes) == 0 {
					fmt.Fprintln(w, "No crashes.")
					return
				}
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "ID\tCOUNT\tFOUND AFTER\tTITLE")
				for _, c := range crashes {
					fmt.Fprintf(table, "%.8s\t%d\t%v\t%s\n", c.ID, c.Count, time.Duration(c.FoundAfter)*time.Second, c.Title)
				}
				table.Flush()
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
