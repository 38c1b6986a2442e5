package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/prog"
	"longtail/internal/syzlang"
)

func init() { register("desc", descCheckCommand) }

type descCheckResult struct {
	Valid     bool              `json:"valid"`
	Calls     int               `json:"calls"`
	Resources int               `json:"resources"`
	Dropped   []syzlang.Dropped `json:"dropped"`
	Error     string            `json:"error,omitempty"`
	callCounts
}

// callCounts counts the calls that are marked as generated apart from the rest.
type callCounts struct {
	Written   int `json:"written_calls"`
	Generated int `json:"generated_calls"`
}

func countCalls(target *prog.Target) (counts callCounts) {
	for _, call := range target.Syscalls {
		if call.Attrs.Automatic {
			counts.Generated++
		} else if call.File != syzlang.PreludeFile {
			counts.Written++
		}
	}
	return counts
}

func descCheckCommand(a *app) *cobra.Command {
	var spec targetSpec
	cmd := &cobra.Command{
		Use:   "check [DESCRIPTIONS]",
		Short: "Compile descriptions and report their mistakes",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			result, problem := checkDescriptions(spec.withArgs(args))
			if problem != nil && !a.json {
				return problem
			}
			err := a.result(result, func(w io.Writer) {
				for _, dropped := range result.Dropped {
					fmt.Fprintf(w, "left out %s: %s\n", dropped.Name, dropped.Reason)
				}
				fmt.Fprintf(w, "%d calls and %d resources on %s\n", result.Calls, result.Resources,
					cmp.Or(spec.Arch, defaultArch))
				if result.Generated > 0 {
					fmt.Fprintf(w, "%d of the calls are written and %d generated\n", result.Written, result.Generated)
				}
			})
			if err == nil && problem != nil {
				return errReported
			}
			return err
		},
	}
	spec.addFlags(cmd.Flags())
	return cmd
}

// A file whose constants were never extracted lacks all of them; the first few say so.
const maxUnknownShown = 10

func checkDescriptions(spec targetSpec) (descCheckResult, error) {
	result := descCheckResult{Dropped: []syzlang.Dropped{}}
	compiled, err := spec.Compile()
	if err == nil {
		for _, unknown := range compiled.Unknown[:min(len(compiled.Unknown), maxUnknownShown)] {
			err = errors.Join(err, unknown)
		}
	}
	if err != nil {
		result.Error = err.Error()
		return result, err
	}
	result.Valid = true
	result.Resources = len(compiled.Target.Resources)
	result.Dropped = append(result.Dropped, compiled.Dropped...)
	result.callCounts = countCalls(compiled.Target)
	result.Calls = result.Written + result.Generated
	return result, nil
}
