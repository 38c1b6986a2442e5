package cli

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/kernel"
)

func init() { register("crash", crashParseCommand) }

func crashParseCommand(a *app) *cobra.Command {
	var image, source string
	cmd := &cobra.Command{
		Use:   "parse LOG",
		Short: "Find and title the first crash in a console log",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := disk.ReadInput(args[0], crash.MaxLogSize)
			if err != nil {
				return err
			}
			report := crash.Filter{}.ParsePasted(log)
			if report == nil {
				return fmt.Errorf("%s holds no kernel crash report", args[0])
			}
			if image != "" {
				if err := symbolize(cmd.Context(), report, image, source); err != nil {
					return err
				}
			}
			return a.result(report, func(w io.Writer) {
				fmt.Fprintln(w, report.Title)
				printDetails(w, report.Details)
				fmt.Fprint(w, "\n"+report.Text)
			})
		},
	}
	cmd.Flags().StringVar(&image, "kernel", "",
		"`path` of the kernel that crashed, to give each frame its file and line")
	addSourceFlag(cmd.Flags(), &source)
	return cmd
}

func symbolize(ctx context.Context, report *crash.Report, path, source string) error {
	image, err := kernel.FindImage(path)
	if err != nil {
		return err
	}
	symbols, err := kernel.ReadSymbols(image, source)
	if err != nil {
		return err
	}
	return report.Symbolize(ctx, symbols)
}
