package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"longtail/internal/corpus"
	"longtail/internal/corpus/exchange"
)

func init() { register("corpus", corpusExportCommand) }

func corpusExportCommand(a *app) *cobra.Command {
	var workdir, format string
	cmd := &cobra.Command{
		Use:   "export PATH",
		Short: "Write the programs as a new corpus.db, or into a directory",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case format == "" && filepath.Ext(args[0]) == ".db":
				format = exchange.FormatDB
			case format != "" && format != exchange.FormatDB && format != exchange.FormatDir:
				return usagef("--format must be corpus.db or dir")
			}
			store, err := corpus.OpenExisting(workdir)
			if err != nil {
				return err
			}
			defer store.Close()
			records, err := store.Records("")
			texts := make([]string, len(records))
			for i, record := range records {
				texts[i] = record.Text
			}
			if err == nil {
				err = exchange.Write(args[0], format, texts)
			}
			if err != nil {
				return err
			}
			return a.result(map[string]int{"programs": len(texts)}, func(w io.Writer) { fmt.Fprintf(w, "%d programs written to %s\n", len(texts), args[0]) })
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	cmd.Flags().StringVar(&format, "format", "", "corpus.db or dir (default: corpus.db if PATH ends in .db)")
	return cmd
}
