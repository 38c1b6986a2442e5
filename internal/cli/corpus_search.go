package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"longtail/internal/corpus"
	"longtail/internal/diag"
	"longtail/internal/seed"
	"longtail/internal/seed/stored"
)

func init() { register("corpus", corpusSearchCommand) }

type reference struct {
	Text string `json:"text"`
	Why  string `json:"why"`
}

func corpusSearchCommand(a *app) *cobra.Command {
	var spec targetSpec
	var workdir string
	var limit int
	var names bool
	cmd := &cobra.Command{
		Use:   "search CALL",
		Short: "Show the programs that best lead to a call, and why each was chosen",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			target, err := a.loadTarget(spec)
			if err != nil {
				return err
			}
			call, err := target.Find(args[0])
			if err != nil {
				return diag.UsageError{Err: err}
			}
			index, err := readStore(workdir, func(store *corpus.Store) (*seed.Index, error) {
				return stored.IndexOf(store, target)
			})
			if err != nil {
				return err
			}
			found := []reference{}
			for _, each := range index.Search(call, limit) {
				found = append(found, reference{textOf(each.Prog, names), each.Why})
			}
			return a.result(map[string]any{"programs": found}, func(w io.Writer) {
				for _, each := range found {
					fmt.Fprintf(w, "# %s\n%s\n", each.Why, each.Text)
				}
				if len(found) == 0 {
					fmt.Fprintln(w, "# no stored program holds the call, makes its resources or has a call like it")
				}
			})
		},
	}
	spec.addFlags(cmd.Flags())
	addWorkdirFlag(cmd.Flags(), &workdir)
	addNamesFlag(cmd.Flags(), &names)
	cmd.Flags().IntVar(&limit, "limit", 5, "the most programs to show")
	return cmd
}
