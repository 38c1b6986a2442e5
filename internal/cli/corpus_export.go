package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"longtail/internal/corpus"
	"longtail/internal/corpus/exchange"
	"longtail/internal/diag"
)

func init() { register("corpus", corpusExportCommand) }

// corpusOutput is where a command writes programs.
type corpusOutput struct {
	path, format string
}

func (o *corpusOutput) addFormatFlag(flags *pflag.FlagSet) {
	flags.StringVar(&o.format, "format", "", "corpus.db or dir (default: corpus.db if the path ends in .db)")
}

func (o *corpusOutput) settle(path string) error {
	o.path = path
	if o.format == "" && filepath.Ext(path) == ".db" {
		o.format = exchange.FormatDB
	}
	switch {
	case o.format != "" && o.format != exchange.FormatDB && o.format != exchange.FormatDir:
		return diag.Usagef("--format must be corpus.db or dir")
	case o.format == exchange.FormatDB:
		return exchange.CheckNew(path)
	}
	return nil
}

func (a *app) writeCorpus(o corpusOutput, texts []string) error {
	if err := exchange.Write(o.path, o.format, texts); err != nil {
		return err
	}
	return a.result(map[string]int{"programs": len(texts)}, func(w io.Writer) {
		fmt.Fprintf(w, "%d programs written to %s\n", len(texts), o.path)
	})
}

func corpusExportCommand(a *app) *cobra.Command {
	var workdir string
	var out corpusOutput
	cmd := &cobra.Command{
		Use:   "export PATH",
		Short: "Write the programs as a new corpus.db, or into a directory",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := out.settle(args[0]); err != nil {
				return err
			}
			texts, damage := corpus.Salvage(workdir)
			if damage != nil && len(texts) == 0 {
				return damage
			}
			if err := a.writeCorpus(out, texts); err != nil {
				return err
			}
			if damage != nil {
				return fmt.Errorf("only what can be read is exported: %w", damage)
			}
			return nil
		},
	}
	addWorkdirFlag(cmd.Flags(), &workdir)
	out.addFormatFlag(cmd.Flags())
	return cmd
}
