package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"longtail/internal/diag"
	"longtail/internal/patch"
)

// These let CI tell a bad patch from one that was not tested, and both from a run that has failed.
const exitPatchCrashes, exitPatchUntested = 3, 4

// statusOfPatch returns the error that gives a run its exit status.
func statusOfPatch(p *patch.Report) error {
	switch {
	case p.Fails():
		return statusError{errReported, exitPatchCrashes}
	case len(p.Lines) > 0 && p.Counts[patch.NotBuilt] == len(p.Lines):
		return errors.New(
			"none of the changed code is built; turn its options on with --fragment FILE, or try --profile wide")
	case p.Untested():
		return statusError{errReported, exitPatchUntested}
	}
	return nil
}

func printPatch(w io.Writer, p *patch.Report, workdir string) {
	fmt.Fprintf(w, "\n%s\n", p.Headline())
	for _, c := range p.Crashes {
		fmt.Fprintf(w, "  %-12s %s (%s)\n", c.Verdict, c.Title, diag.Printable(c.Reason))
		if c.Blame() != "" {
			fmt.Fprintf(w, "  %-12s %s\n", "", c.Blame())
		}
	}
	for _, run := range p.Runs(patch.Reached, patch.Unreached, patch.Untraced, patch.NotBuilt) {
		line := fmt.Sprintf("  %-12s %s", run.Lines[0].State, run.Place())
		if reason := run.Lines[0].Reason; reason != "" {
			line += " (" + reason + ")"
		}
		fmt.Fprintln(w, diag.Printable(line))
	}
	fmt.Fprintf(w, "The report is in %s, and beside it as JSON, JUnit and SARIF.\n",
		filepath.Join(workdir, patch.MarkdownFile))
}
