package cli

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/kernel"
)

func init() { register("kernel", kernelCheckCommand) }

func kernelCheckCommand(a *app) *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check [KERNEL]",
		Short: "Say which options a kernel lacks and what each costs",
		Long: "Say which options a kernel lacks and what each costs. KERNEL is an image, a build directory or a .config file;\n" +
			"without it, the default kernel is checked. The exit status is 1 if the kernel cannot be fuzzed at all.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 1 {
				path = args[0]
			} else if path == "" {
				path, err = a.kernelImage(cmd.Context(), "", kernel.Options{})
				if err != nil {
					return err
				}
			}
			config, err := kernel.ReadConfig(path)
			if err != nil {
				return err
			}
			problems := kernel.Check(config)
			err = a.result(map[string]any{"problems": problems}, func(w io.Writer) { printProblems(w, problems) })
			if err == nil && slices.ContainsFunc(problems, func(p kernel.Problem) bool { return p.Required }) {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&path, "kernel", "", "the same as KERNEL")
	return cmd
}

func printProblems(w io.Writer, problems []kernel.Problem) {
	if len(problems) == 0 {
		fmt.Fprintln(w, "The kernel has every option that longtail uses.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MISSING\tNEED\tWITHOUT IT")
	for _, p := range problems {
		need := "advised"
		if p.Required {
			need = "required"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", p.Option, need, p.Cost)
	}
	table.Flush()
}
