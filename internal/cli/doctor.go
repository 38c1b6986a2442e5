package cli

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/doctor"
)

func init() { register("", doctorCommand) }

func doctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, and say how to cure what it lacks",
		Long:  "Check this machine, and say how to cure what it lacks. The exit status is 1 if no kernel can be fuzzed here.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			checks := doctor.Run(cmd.Context())
			err := a.result(map[string]any{"checks": checks}, func(w io.Writer) { printChecks(w, checks) })
			if err == nil && slices.ContainsFunc(checks, func(c doctor.Check) bool { return c.Required && !c.OK }) {
				return errReported
			}
			return err
		},
	}
}

func printChecks(w io.Writer, checks []doctor.Check) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, c := range checks {
		state := "ok"
		if !c.OK && c.Required {
			state = "FAILED"
		} else if !c.OK {
			state = "warning"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", state, c.Name, c.Detail)
		if !c.OK {
			fmt.Fprintf(table, "\t\tcure: %s\n", c.Cure)
		}
	}
	table.Flush()
}
