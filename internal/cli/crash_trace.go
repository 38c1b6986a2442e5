package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
	"longtail/internal/guests"
	"longtail/internal/repro"
)

func init() { register("crash", crashTraceCommand) }

func crashTraceCommand(a *app) *cobra.Command {
	var f subjectFlags
	cmd := &cobra.Command{
		Use:     "trace CRASH|FILE",
		Short:   "Run a reproducer, and show its calls with their results and the kernel's functions",
		Example: "  longtail crash trace planted_key\n  longtail crash trace repro.syz --kernel ~/linux",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			s, guest, err := a.openSubject(ctx, &f, cmd.Flags(), args[0])
			if err != nil {
				return err
			}
			if s.IsC || len(s.Known.Programs) == 0 {
				return errors.New("a trace needs the reproducer as a program: give a repro.syz, or run 'longtail repro' on the crash")
			}
			runner, err := guests.NewRunner(ctx, guest, a.log)
			if err != nil {
				return err
			}
			defer runner.Close()
			trace, err := repro.TraceOf(ctx, runner, s.Known)
			if err != nil {
				return err
			}
			return a.result(trace, func(w io.Writer) { printTrace(w, trace) })
		},
	}
	f.addFlags(cmd.Flags())
	return cmd
}

func printTrace(w io.Writer, trace repro.Trace) {
	const longestCall = 240
	var last repro.TracedCall
	for _, c := range trace.Calls {
		result := "? <" + c.State + ">"
		if c.Result != nil {
			result = strings.TrimSpace(fmt.Sprint(*c.Result, " ", c.Error))
		}
		if len(c.Text) > longestCall {
			c.Text = c.Text[:longestCall] + "...)"
		}
		fmt.Fprintln(w, diag.Printable(c.Text), "=", result)
		if len(c.Functions) > 0 && last.State != "crashed" {
			last = c
		}
	}
	if last.Name != "" {
		fmt.Fprintf(w, "\n%s went through:\n    %s\n", last.Name, strings.Join(last.Functions, "\n    "))
	}
	fmt.Fprintf(w, "\n%s\n", cmp.Or(trace.Title, "The kernel did not crash."))
}
