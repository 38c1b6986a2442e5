package cli

import (
	"fmt"
	"io"
	"os"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/crash"
)

func init() { register("crash", crashListCommand) }

func addLossesFlag(flags *pflag.FlagSet, losses *bool) {
	flags.BoolVar(losses, "losses", false,
		"in place of crashes, take the guests that were lost through no fault of the kernel")
}

func openCrashes(workdir string, losses bool) (*crash.Store, error) {
	if _, err := os.Stat(workdir); err != nil {
		return nil, fmt.Errorf("no workdir: %w; name one with --workdir", err)
	}
	if losses {
		return crash.NewLossStore(workdir), nil
	}
	return crash.NewStore(workdir), nil
}

// listedCrash is a crash as the commands show it.
type listedCrash struct {
	crash.Crash
	// CurrentTitle is set if the crash is stored under a title that its report would no longer get.
	CurrentTitle string `json:"current_title,omitempty"`
}

func listed(store *crash.Store, c crash.Crash) listedCrash {
	if title := store.CurrentTitle(c); title != c.Title {
		return listedCrash{c, title}
	}
	return listedCrash{Crash: c}
}

func (c listedCrash) titles() string {
	if c.CurrentTitle == "" {
		return c.Title
	}
	return fmt.Sprintf("%s (now: %s)", c.Title, c.CurrentTitle)
}

func reproducerKind(c crash.Crash) string {
	switch {
	case c.Reproduced && exists(c.Path(crash.ReproCFile)):
		return "C"
	case c.Reproduced:
		return "program"
	}
	return "-"
}

func crashListCommand(a *app) *cobra.Command {
	var workdir string
	var losses bool
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the crashes, in the order that they were found",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			store, err := openCrashes(workdir, losses)
			if err != nil {
				return err
			}
			stored, err := store.List()
			if err != nil {
				return err
			}
			crashes := []listedCrash{}
			for _, c := range stored {
				crashes = append(crashes, listed(store, c))
			}
			return a.result(crashes, func(w io.Writer) {
				if len(crashes) == 0 {
					fmt.Fprintln(w, "No crashes.")
					return
				}
				table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "ID\tCOUNT\tFOUND AFTER\tREPRO\tTITLE")
				for _, c := range crashes {
					after := time.Duration(c.FoundAfter) * time.Second
					fmt.Fprintf(table, "%.8s\t%d\t%v\t%s\t%s\n", c.ID, c.Count, after,
						reproducerKind(c.Crash), c.titles())
				}
				table.Flush()
			})
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	addLossesFlag(cmd.Flags(), &losses)
	return cmd
}
