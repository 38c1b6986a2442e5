package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
)

func init() { register("crash", crashParseCommand) }

func crashParseCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "parse LOG",
		Short: "Find and title the first crash in a console log",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			log, err := readInput(args[0], crash.MaxLogSize)
			if err != nil {
				return err
			}
			report := crash.Parse(log)
			if report == nil {
				return fmt.Errorf("%s holds no kernel crash report", args[0])
			}
			return a.result(report, func(w io.Writer) { fmt.Fprintf(w, "%s\n\n%s", report.Title, report.Text) })
		},
	}
}
