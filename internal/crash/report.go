// Package crash turns a kernel's console output into titled reports, and keeps them in a workdir.
package crash

import (
	"regexp"
	"strings"

	"longtail/internal/diag"
)

// Report is one crash. Crashes with the same Title count as the same bug.
type Report struct {
	Title string `json:"title"`
	// Kind is the detector, such as "KASAN" or "WARNING"; "lost" means that there was no report.
	Kind string `json:"kind"`
	// Frames is the stack, innermost first, without the frames of the detectors themselves.
	Frames []string `json:"frames"`
	// Text is the report without its timestamps.
	Text string `json:"report"`
}

// KindLost is the Kind of a guest that went down without a report.
const KindLost = "lost"

// MaxLogSize bounds the text that Parse is given.
const MaxLogSize = 64 << 20

const (
	maxTitle       = 160
	maxReportLines = 1000
	maxLine        = 1000
)

// linePrefix matches a timestamp and a caller's ID, both optional.
var linePrefix = regexp.MustCompile(`^\s*(?:<\d+>)?(?:\[ *\d+\.\d+\])?(?:\[ *[TC]\d+\])? ?`)

func clean(line string) string {
	line = strings.TrimRight(line[:min(len(line), maxLine)], " \t\r\n")
	return diag.Printable(line[len(linePrefix.FindString(line)):])
}

// Starts reports whether a console line is the first of a crash report.
func Starts(line string) bool {
	rule, _ := matchRule(line)
	return rule != nil
}

// Parse returns the first crash in a console log, or nil.
func Parse(log string) *Report {
	var first *rule
	var match, lines []string
	for line := range strings.Lines(strings.TrimPrefix(log, "\ufeff")) {
		if first == nil {
			if first, match = matchRule(line); first == nil {
				continue
			}
		}
		if line = clean(line); len(lines) > 0 && strings.HasPrefix(line, "Kernel Offset:") || len(lines) == maxReportLines {
			break
		}
		lines = append(lines, line)
	}
	if first == nil {
		return nil
	}
	report := &Report{Kind: first.kind, Frames: frames(lines), Text: strings.Join(lines, "\n") + "\n"}
	report.Title = Title(first.title(match, report))
	return report
}

// What varies between two showings of one bug must not reach its title.
var (
	address = regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{8,})\b`)
	number  = regexp.MustCompile(`\b\d+\b`)
)

// Title makes text fit to be a title: one short line with no addresses or counts.
func Title(text string) string {
	text = number.ReplaceAllString(address.ReplaceAllString(diag.Printable(text), "ADDR"), "NUM")
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[:min(len(text), maxTitle)], "")
}

var taskName = regexp.MustCompile(`Comm: (\S+)`)

// Task returns the name of the task that crashed, or "".
func (r *Report) Task() string { return r.find(taskName) }

func (r *Report) find(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(r.Text); match != nil {
		return match[1]
	}
	return ""
}
