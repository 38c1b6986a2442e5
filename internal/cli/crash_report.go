package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func init() { register("crash", crashReportCommand) }

func crashReportCommand(a *app) *cobra.Command {
	var workdir string
	cmd := &cobra.Command{
		Use:   "report CRASH",
		Short: "Print a report for the maintainers, with the kernel's version and config and the reproducer; nothing is sent",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			found, err := findCrash(workdir, false, args[0])
			if err != nil {
				return err
			}
			text := found.Mail()
			return a.result(map[string]string{"title": found.Title, "text": text},
				func(w io.Writer) { fmt.Fprint(w, text) })
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	return cmd
}
