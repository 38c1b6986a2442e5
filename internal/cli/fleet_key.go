package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/fleet/broker"
)

func init() { register("fleet", fleetKeyCommand) }

func fleetKeyCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "key FILE",
		Short: "Make the secret that a fleet's servers and machines share",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if exists(args[0]) {
				return fmt.Errorf(
					"%s exists, and a new key would lock out all who hold that one; remove it, or name another file",
					args[0])
			}
			if err := broker.WriteKey(args[0]); err != nil {
				return err
			}
			return a.result(map[string]string{"key": args[0]}, func(w io.Writer) { fmt.Fprintln(w, args[0]) })
		},
	}
}
