package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"longtail/internal/campaign"
	"longtail/internal/cover/codemap"
	"longtail/internal/cover/report"
	"longtail/internal/diag"
	"longtail/internal/disk"
	"longtail/internal/web"
)

func init() { register("", coverCommand) }

type coverFlags struct {
	viewFlags
	html, lcov, compare string
	frontier            bool
	limit               int
}

func coverCommand(a *app) *cobra.Command {
	var f coverFlags
	cmd := &cobra.Command{
		Use:   "cover [DIRECTORY|FILE|FUNCTION|FILE:LINE]",
		Short: "Show which of the kernel's code a workdir has reached, and by which programs",
		Example: "  longtail cover net/unix\n  longtail cover unix_listen\n  longtail cover net/unix/af_unix.c:803\n" +
			"  longtail cover --frontier fs\n  longtail cover --html report --lcov run.info\n  longtail cover --compare old-workdir",
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if f.limit < 1 {
				return diag.Usagef("--limit must be above 0")
			}
			view, err := f.open()
			if err != nil {
				return err
			}
			defer view.Close()
			coverage, err := view.Coverage()
			if err != nil {
				return err
			}
			return a.cover(f, view, coverage, strings.TrimSpace(strings.Join(args, "")))
		},
	}
	flags := cmd.Flags()
	f.addFlags(flags)
	flags.StringVar(&f.html, "html", "", "write pages with annotated source to this `directory`")
	flags.StringVar(&f.lcov, "lcov", "", "write an LCOV tracefile to this `file`")
	flags.StringVar(&f.compare, "compare", "",
		"show what only this run, or only the one in another `workdir`, has reached")
	flags.BoolVar(&f.frontier, "frontier", false, "list the largest unreached code next to reached code")
	flags.IntVar(&f.limit, "limit", 30, "the most rows of --frontier, and of the text of --compare")
	cmd.MarkFlagsMutuallyExclusive("compare", "frontier")
	return cmd
}

func (a *app) cover(f coverFlags, view *campaign.View, coverage *report.Coverage, name string) error {
	name, line := codemap.CutLine(name)
	selected, err := coverage.Select(name)
	if err != nil {
		return diag.UsageError{Err: err}
	}
	if err := a.writeCoverage(f, coverage, selected); err != nil {
		return err
	}
	switch {
	case line > 0 && selected.File == nil:
		return diag.Usagef("%s is no file, so it has no line %d", name, line)
	case line > 0:
		return a.showLine(view, coverage, selected.File, line)
	case f.compare != "":
		return a.compareCoverage(f, coverage, selected, name)
	case f.frontier:
		gaps := coverage.Frontier(selected.Functions, f.limit)
		return a.result(gaps, func(w io.Writer) { printGaps(w, gaps, coverage.List(name, selected)) })
	}
	shown := struct {
		report.Listing
		Source []report.SourceLine `json:"source,omitempty"`
	}{Listing: coverage.List(name, selected)}
	for i := 0; selected.ByName && i < len(selected.Functions); i++ {
		function := selected.Functions[i]
		lines, err := coverage.Annotate(function.File)
		if err != nil {
			a.log.Warn("the source cannot be shown", "error", err)
		}
		shown.Source = append(shown.Source, slices.DeleteFunc(lines, func(l report.SourceLine) bool {
			return l.Number < function.Start || l.Number > function.End()
		})...)
	}
	return a.result(shown, func(w io.Writer) { printListing(w, shown.Listing, shown.Source) })
}

func (a *app) writeCoverage(f coverFlags, coverage *report.Coverage, selected codemap.Selection) error {
	if f.html == "" && f.lcov == "" {
		return nil
	} else if selected.ByName {
		return diag.Usagef("--html and --lcov take a directory or a file, and no function")
	}
	files := coverage.Under(selected.Path)
	if selected.File != nil {
		files = []*codemap.File{selected.File}
	}
	if coverage.Tree == "" {
		a.log.Warn("the kernel's source is not at hand; name it with --kernel-source")
	}
	if f.lcov != "" {
		var text bytes.Buffer
		if err := cmp.Or(coverage.WriteLCOV(&text, files), disk.WriteFile(f.lcov, text.Bytes())); err != nil {
			return fmt.Errorf("writing %s: %w", f.lcov, err)
		}
	}
	if f.html == "" {
		return nil
	}
	index, err := web.WriteCoverage(f.html, coverage, selected)
	if err == nil {
		a.log.Info("wrote the pages", "open", index)
	}
	return err
}

func printListing(w io.Writer, l report.Listing, source []report.SourceLine) {
	for _, line := range source {
		mark := map[string]string{report.Hit: "+", report.Missed: "-"}[line.State]
		fmt.Fprintf(w, "%1s %5d  %s\n", mark, line.Number, diag.PrintableLines(line.Text))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tLINES REACHED\tFUNCTIONS ENTERED")
	l.Name = "total"
	for _, e := range append(l.Entries, l.Entry) {
		if l.Kind == report.Function && e.Line > 0 {
			e.Name = e.Path + ":" + e.Name
		}
		fmt.Fprintf(table, "%s\t%d of %d (%d%%)\t%d of %d\n", diag.Printable(e.Name), e.Lines.Reached, e.Lines.Total,
			e.Lines.Percent(), e.Functions.Reached, e.Functions.Total)
	}
	table.Flush()
}

func printGaps(w io.Writer, gaps []report.Gap, all report.Listing) {
	if all.Lines.Reached == 0 {
		fmt.Fprintf(w, "None of its %s lines has been reached, so there is no frontier.\n"+
			"Try 'longtail fuzz --focus' on it; 'longtail calls --rare' lists the calls that fail.\n",
			count(all.Lines.Total))
		return
	}
	fmt.Fprintf(w, "%s of %s lines have been reached (%d%%), and %s functions have not been entered.\n",
		count(all.Lines.Reached), count(all.Lines.Total), all.Lines.Percent(), count(all.Functions.Missed()))
	if len(gaps) == 0 {
		fmt.Fprintln(w, "No unreached line follows a reached one.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BLOCKS BEHIND IT\tUNREACHED LINES\tIN FUNCTION\tLEADS TO")
	for _, g := range gaps {
		fmt.Fprintf(table, "%d\t%s:%d-%d\t%s\t%s\n", g.Blocks, diag.Printable(g.Path), g.From, g.To,
			diag.Printable(g.Function), diag.Printable(strings.Join(g.LeadsTo, ", ")))
	}
	table.Flush()
}

func (a *app) showLine(view *campaign.View, coverage *report.Coverage, file *codemap.File, number int) error {
	line := file.Line(number)
	if len(line.Blocks) == 0 {
		return diag.Usagef(
			"no statement that gives coverage starts at %s:%d; 'longtail cover FUNCTION' marks those that do",
			file.Path, number)
	}
	programs, err := view.Reaching(coverage.Map, line)
	if err != nil {
		return err
	}
	reached := coverage.Covers(line)
	return a.result(map[string]any{"path": file.Path, "line": number, "reached": reached, "programs": programs},
		func(w io.Writer) {
			for _, p := range programs {
				fmt.Fprintf(w, "# %s\n%s\n", p.Hash, diag.PrintableLines(p.Text))
			}
			if len(programs) == 0 && reached {
				fmt.Fprintln(w, "# It was reached, but by no program that was kept.")
			} else if len(programs) == 0 {
				fmt.Fprintln(w, "# It has not been reached.")
			}
		})
}

func (a *app) compareCoverage(f coverFlags, here *report.Coverage, ours codemap.Selection, name string) error {
	view, err := campaign.OpenView(f.compare, campaign.KernelChoice{Source: f.kernel.Source})
	if err != nil {
		return err
	}
	defer view.Close()
	there, err := view.Coverage()
	if err != nil {
		return fmt.Errorf("%s: %w", f.compare, err)
	}
	// Code that the other kernel lacks has not been reached there.
	theirs, _ := there.Select(name)
	c := report.Compare(here, ours.Functions, there, theirs.Functions)
	return a.result(c, func(w io.Writer) {
		fmt.Fprintf(w, "Lines reached: %s by both, %s only in %s, %s only in %s\n\n", count(c.Both), count(c.OnlyHere),
			f.workdir, count(c.OnlyThere), f.compare)
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "LINES ONLY HERE\tLINES ONLY THERE\tFUNCTION")
		for _, d := range c.Functions[:min(len(c.Functions), f.limit)] {
			fmt.Fprintf(table, "%d\t%d\t%s\n", len(d.OnlyHere), len(d.OnlyThere), diag.Printable(d.Path+":"+d.Function))
		}
		table.Flush()
	})
}
