package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/diag"
)

func init() { register("prog", progCheckCommand) }

type progCheckResult struct {
	File  string   `json:"file"`
	Valid bool     `json:"valid"`
	Calls []string `json:"calls"`
	Error string   `json:"error"`
	// Text is set under --names.
	Text string `json:"text,omitempty"`
}

func progCheckCommand(a *app) *cobra.Command {
	var spec targetSpec
	var strict, names bool
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Check that programs parse",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, files []string) error {
			target, err := a.loadTarget(spec)
			if err != nil {
				return err
			}
			var outcome error
			for _, file := range files {
				result := progCheckResult{File: file, Calls: []string{}}
				p, problem := readProgram(target, file, strict)
				result.Valid = problem == nil
				if result.Valid {
					result.Calls = p.CallNames()
					if names {
						result.Text = p.NamedText()
					}
				} else {
					result.Error = oneLine(problem)
					outcome = errReported
				}
				if err := a.result(result, func(w io.Writer) {
					if problem != nil {
						fmt.Fprintln(w, problem)
					} else if names {
						fmt.Fprint(w, result.Text)
					} else {
						fmt.Fprintf(w, "%s: ok, %d calls\n", file, len(p.Calls))
					}
				}); err != nil {
					return err
				}
			}
			return outcome
		},
	}
	spec.addFlags(cmd.Flags())
	cmd.Flags().BoolVar(&strict, "strict", false,
		"refuse values that do not fit the descriptions, in place of using defaults")
	addNamesFlag(cmd.Flags(), &names)
	return cmd
}

func oneLine(err error) string {
	if problem, ok := errors.AsType[*diag.Error](err); ok {
		return problem.Summary()
	}
	return err.Error()
}
