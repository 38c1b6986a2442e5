package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"longtail/internal/bundle"
	"longtail/internal/config"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/prog"
)

func init() { register("desc", descBundleCommand) }

func descBundleCommand(a *app) *cobra.Command {
	var spec targetSpec
	var listFile string
	cmd := &cobra.Command{
		Use:     "bundle [CALL...]",
		Short:   "Print calls as a target bundle of syzkaller-rust",
		Long:    "Print calls as a target bundle of syzkaller-rust. A CALL is a full name, or a prefix ending in *. Without any, all calls are printed.",
		Example: "  longtail desc bundle --descriptions ~/syzkaller openat read close > files.json",
		RunE: func(_ *cobra.Command, names []string) error {
			if listFile != "" {
				text, err := disk.ReadInput(listFile, config.MaxSize)
				if err != nil {
					return err
				}
				for line := range strings.Lines(diag.Normalize(text)) {
					name, _, _ := strings.Cut(line, "#")
					names = append(names, name)
				}
			}
			descriptions, err := spec.Compile()
			if err != nil {
				return err
			}
			calls := descriptions.InOrder()
			if len(names) > 0 {
				calls, err = callsNamed(descriptions.Target,
					strings.Fields(strings.ReplaceAll(strings.Join(names, " "), ",", " ")))
				if err != nil {
					return diag.UsageError{Err: err}
				}
			}
			b := bundle.New(slices.DeleteFunc(calls, func(call *prog.Syscall) bool { return call == nil }))
			for _, skip := range b.Summary.Reasons {
				a.log.Warn("a bundle cannot hold this call", "reason", skip.Reason)
			}
			if b.Summary.Exported == 0 {
				return fmt.Errorf("none of the %d calls fits a bundle", b.Summary.Total)
			}
			return json.NewEncoder(a.stdout).Encode(b)
		},
	}
	spec.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&listFile, "calls-file", "", "a `file` of more calls, one a line")
	return cmd
}

// callsNamed differs from --enable in that a plain name does not bring its variants along.
func callsNamed(target *prog.Target, names []string) ([]*prog.Syscall, error) {
	chosen := map[*prog.Syscall]bool{}
	for _, name := range names {
		matches, err := target.Match(name)
		if err != nil {
			return nil, err
		}
		for _, call := range matches {
			if call.Name == name || target.Syscall(name) == nil {
				chosen[call] = true
			}
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), func(a, b *prog.Syscall) int { return a.ID - b.ID }), nil
}
