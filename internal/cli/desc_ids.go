package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func init() { register("desc", descIDsCommand) }

func descIDsCommand(a *app) *cobra.Command {
	var spec targetSpec
	cmd := &cobra.Command{
		Use:   "ids [DESCRIPTIONS]",
		Short: "List the calls with the IDs that syzkaller's executor gives them",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			target, err := a.loadTarget(spec.withArgs(args))
			if err != nil {
				return err
			}
			for _, call := range target.Syscalls {
				line := map[string]any{"id": call.ID, "name": call.Name}
				if err := a.result(line, func(w io.Writer) { fmt.Fprintln(w, call.ID, call.Name) }); err != nil {
					return err
				}
			}
			return nil
		},
	}
	spec.addFlags(cmd.Flags())
	return cmd
}
