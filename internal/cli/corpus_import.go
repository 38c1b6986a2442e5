package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/corpus/exchange"
	"longtail/internal/diag"
	"longtail/internal/prog"
)

func init() { register("corpus", corpusImportCommand) }

type importResult struct {
	Programs int `json:"programs"`
	New      int `json:"new"`
	// Unparsed lists the programs that were stored but do not fit the descriptions.
	Unparsed []unparsed `json:"unparsed"`
}

type unparsed struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

func corpusImportCommand(a *app) *cobra.Command {
	var spec targetSpec
	var workdir, format string
	cmd := &cobra.Command{
		Use:   "import PATH",
		Short: "Add the programs of a corpus.db, a corpus.json or a directory",
		Long: "Add the programs of syzkaller's corpus.db, syzkaller-rust's corpus.json or a directory. PATH is only read.\n" +
			"Programs that do not fit the descriptions are stored too, and reported.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !slices.Contains([]string{"", exchange.FormatDB, exchange.FormatJSON, exchange.FormatDir}, format) {
				return diag.Usagef("--format must be corpus.db, corpus.json or dir")
			}
			return a.importCorpus(cmd.Context(), args[0], format, workdir, spec)
		},
	}
	spec.addFlags(cmd.Flags())
	addWorkdirFlag(cmd.Flags(), &workdir)
	cmd.Flags().StringVar(&format, "format", "", "corpus.db, corpus.json or dir (default: by PATH)")
	return cmd
}

func textsOf(programs []exchange.Program) (texts []string) {
	for _, p := range programs {
		texts = append(texts, p.Text)
	}
	return texts
}

func (a *app) importCorpus(ctx context.Context, path, format, workdir string, spec targetSpec) error {
	located, found, err := exchange.Locate(path)
	if err != nil {
		return err
	}
	format = cmp.Or(format, found)
	if format != exchange.FormatDir {
		path = located
	} else if sameDir(path, workdir) {
		return diag.Usagef("%s is the workdir itself, and an import never writes to its source; name another --workdir",
			path)
	}
	if format == exchange.FormatJSON && spec.Descriptions == "" {
		return diag.Usagef(
			"a corpus.json names calls by their places in its target; pass that target with --descriptions")
	}
	descriptions, err := spec.Compile()
	if err != nil {
		return err
	}
	programs, damage := exchange.Read(path, format, descriptions.InOrder())
	if len(programs) == 0 && damage != nil {
		return damage
	}
	run, err := campaign.Open(ctx, workdir, a.log)
	if err != nil {
		return err
	}
	defer run.Close()
	result := importResult{Programs: len(programs), Unparsed: []unparsed{}}
	for i := range programs {
		programs[i].Text = descriptions.Target.Portable(programs[i].Text)
	}
	result.New, err = run.Import(textsOf(programs))
	if err != nil {
		return err
	}
	for _, each := range programs {
		if p, err := descriptions.Target.Parse(each.Text, prog.Lenient); err != nil {
			result.Unparsed = append(result.Unparsed, unparsed{each.Name, oneLine(err)})
		} else if len(p.Calls) == 0 {
			result.Unparsed = append(result.Unparsed, unparsed{each.Name, fmt.Sprintf("no calls: %.200s", each.Text)})
		}
	}
	return errors.Join(a.result(result, result.print), damage)
}

func sameDir(a, b string) bool {
	a, _ = filepath.Abs(a)
	b, _ = filepath.Abs(b)
	return a == b
}

const unparsedShown = 10

func (r importResult) print(w io.Writer) {
	fmt.Fprintf(w, "%d programs, %d of them new\n", r.Programs, r.New)
	if len(r.Unparsed) > 0 {
		fmt.Fprintf(
			w, "%d do not fit these descriptions. They are kept, for a run with the --descriptions that they were made with:\n", len(r.Unparsed))
	}
	for _, each := range r.Unparsed[:min(len(r.Unparsed), unparsedShown)] {
		fmt.Fprintf(w, "    %s\n", diag.Printable(each.Name+": "+each.Error))
	}
	if len(r.Unparsed) > unparsedShown {
		fmt.Fprintln(w, "    --json lists them all")
	}
}
