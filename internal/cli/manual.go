package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"longtail/internal/disk"
)

func init() { register("", manualCommand) }

// manualCommand is for packagers.
func manualCommand(*app) *cobra.Command {
	return &cobra.Command{
		Use:    "man-pages DIRECTORY",
		Short:  "Write a manual page for each command",
		Args:   cobra.ExactArgs(1),
		Hidden: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := disk.MkdirAll(args[0]); err != nil {
				return err
			}
			root := cmd.Root()
			root.DisableAutoGenTag = true
			header := &doc.GenManHeader{Source: "longtail " + root.Version, Manual: "longtail manual"}
			return doc.GenManTree(root, header, args[0])
		},
	}
}
