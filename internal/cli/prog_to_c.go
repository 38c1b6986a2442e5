package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/crash"
	"longtail/internal/disk"
	"longtail/internal/repro"
)

func init() { register("prog", progToCCommand) }

func progToCCommand(a *app) *cobra.Command {
	var spec targetSpec
	var options repro.COptions
	cmd := &cobra.Command{
		Use:   "to-c FILE",
		Short: "Print a program or a reproducer as one C file",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			target, err := a.loadTarget(spec)
			if err != nil {
				return err
			}
			text, err := disk.ReadInput(args[0], crash.MaxLogSize)
			if err != nil {
				return err
			}
			r, history, err := repro.Read(target, text)
			if history.Unreadable > 0 && err == nil {
				err = fmt.Errorf("%d of its programs do not fit the descriptions; see --descriptions",
					history.Unreadable)
			}
			a.warnUnhonoured(r)
			options.Repeat = options.Repeat || r.Rounds > 1
			options.User = r.Sandbox
			if err == nil {
				text, err = repro.C(r.Title, r.Recipe, options)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			return a.result(map[string]string{"text": text}, func(w io.Writer) { fmt.Fprint(w, text) })
		},
	}
	spec.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&options.Sandbox, "sandbox", false,
		"set up the executor's network, limits and signal handlers, and a new directory")
	cmd.Flags().BoolVar(&options.Threaded, "threaded", false, "go on past a call that blocks")
	cmd.Flags().BoolVar(&options.Repeat, "repeat", false, "run the program again and again")
	return cmd
}
