package patch

import (
	"fmt"
	"regexp"
	"strings"

	"longtail/internal/diag"
)

// Headline sums a report up in a sentence.
func (r *Report) Headline() string {
	lines := fmt.Sprintf("%d of %d changed lines with code were reached",
		r.Counts[Reached], r.Counts[Reached]+r.Counts[Unreached])
	if count := r.Counts[NotBuilt]; count > 0 {
		lines += fmt.Sprintf(", and %d more are not built", count)
	}
	switch {
	case r.has(Introduced, Suspected):
		return "The patch crashes the kernel. " + lines + "."
	case r.Fails():
		return "The patched kernel has crashed, and the unpatched one was not shown to. " + lines + "."
	case len(r.Lines) == 0 && r.Untested():
		return "The patch is not tested: it changes the build, and leaves no changed code to aim at."
	case len(r.Lines) == 0:
		return "The patch leaves no changed code to test."
	case r.Counts[NotBuilt] == len(r.Lines):
		return "The kernel's config builds none of the changed code."
	case r.Untested():
		return "The patch is not tested: no program was seen to run its code. " + lines + "."
	}
	return "No crash is due to the patch. " + lines + "."
}

var backticks = regexp.MustCompile("`+")

// fence returns more backticks than a text has in a row, so that it cannot end its quotation.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

func span(text string) string {
	text = diag.Printable(text)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return fence(text, 1) + text + fence(text, 1)
}

func block(text string) string {
	return fmt.Sprintf("%s\n%s\n%[1]s\n", fence(text, 3), strings.TrimRight(diag.PrintableLines(text), "\n"))
}

// Markdown words the report for a pull request. All text from the patch or a guest is quoted as code.
func (r *Report) Markdown() string {
	var md strings.Builder
	fmt.Fprintf(&md, "## Fuzzing %s\n\n**%s**\n", span(r.Patch), r.Headline())
	for _, c := range r.Crashes {
		fmt.Fprintf(&md, "\n### Crash, %s: %s\n\n%s\n", c.Verdict, span(c.Title), span(c.Reason))
		if c.Blame() != "" {
			md.WriteString("\n" + span(c.Blame()) + "\n")
		}
		if c.Reproducer != "" {
			md.WriteString("\n" + block(c.Reproducer))
		}
	}
	for _, section := range [][2]string{
		{Unreached, "Not reached"}, {NotBuilt, "Not built"}, {Untraced, "Not traced"}, {Reached, "Reached"},
	} {
		for i, run := range r.Runs(section[0]) {
			if i == 0 {
				fmt.Fprintf(&md, "\n### %s\n", section[1])
			}
			fmt.Fprintf(&md, "\n%s", span(run.Place()))
			if run.Lines[0].Reason != "" {
				md.WriteString(": " + span(run.Lines[0].Reason))
			}
			var text strings.Builder
			for _, line := range run.Lines[:min(len(run.Lines), linesQuoted)] {
				fmt.Fprintf(&text, "%5d  %s\n", line.Number, line.Text)
			}
			md.WriteString("\n\n" + block(text.String()))
		}
	}
	fmt.Fprintf(&md, "\nBy longtail %s.\n", r.Version)
	return md.String()
}

const linesQuoted = 20
