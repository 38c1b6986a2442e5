// Package crash turns a kernel's console output into titled reports, and keeps them in a workdir.
package crash

import (
	"iter"
	"regexp"
	"strings"

	"longtail/internal/crash/former"
	"longtail/internal/diag"
)

// Report is one crash. Crashes with the same Title count as the same bug.
type Report struct {
	Title string `json:"title"`
	// Kind is the detector, such as "KASAN" or "WARNING", or one of the constants below.
	Kind string `json:"kind"`
	// Frames is the stack, innermost first, without the detectors and other helpers.
	Frames []string `json:"frames"`
	// Text is the report without its timestamps.
	Text string `json:"report"`
	Details

	// guilty is the frame that the title names.
	guilty string
	// aliases are the other titles that it answers to; see Matches.
	aliases []string
}

// Details is what a report says beside its title. Symbolize finds the file and its maintainers.
type Details struct {
	// Corrupted says why the report cannot be trusted, if it is interleaved with another or cut off.
	Corrupted     string   `json:"corrupted,omitempty"`
	KernelVersion string   `json:"kernel_version,omitempty"`
	GuiltyFile    string   `json:"guilty_file,omitempty"`
	Maintainers   []string `json:"maintainers,omitempty"`
}

// Some kinds of report. The last three are no fault of the kernel.
const (
	KindHang = "hang"
	// KindLost is a machine that went down with no report, and could not be examined.
	KindLost     = "lost"
	KindMemory   = "out of memory"
	KindExecutor = "executor"
	KindHost     = "host"
)

// IsKernelFault reports whether the report counts as a crash.
func (r *Report) IsKernelFault() bool {
	return r.Kind != KindMemory && r.Kind != KindExecutor && r.Kind != KindHost
}

// MaxLogSize bounds the text that Parse is given.
const MaxLogSize = 64 << 20

const (
	maxReportLines = 1000
	maxLine        = 1000
)

// linePrefix matches a timestamp and a caller's ID, both optional.
var linePrefix = regexp.MustCompile(
	`^(?:\s*(?:<\d+>)?(?:\[ *\d+\.\d+\])(?: ?\[ *([TC]\d+)\])? ?|\s*\[ *([TC]\d+)\] ?|<\d+>)?`)

// split returns a console line's text, and the task or CPU that printed it if the kernel says so.
func split(line string) (text, caller string) {
	line = strings.TrimRight(line[:min(len(line), maxLine)], " \t\r\n")
	prefix := linePrefix.FindStringSubmatch(line)
	return diag.Printable(line[len(prefix[0]):]), prefix[1] + prefix[2]
}

// Parse returns the first crash in a console log, or nil.
func Parse(log string) *Report { return Filter{}.Parse(log) }

// Starts reports whether a console line is the first of a crash report.
func Starts(line string) bool { return Filter{}.Starts(line) }

// Parse returns the first crash in a console log that is not ignored, or nil.
func (f Filter) Parse(log string) *Report {
	var first *format
	var owner, preface string
	var lines []string
	backtraces := false
	for text, caller := range consoleLines(log) {
		if first == nil {
			first = f.match(text)
			if first == nil {
				preface = nextPreface(preface, text)
				continue
			}
			owner = caller
			text = strings.TrimSpace(text)
		}
		// A hang is reported by one CPU, which then has the others show their stacks.
		backtraces = backtraces || first.kind == KindHang && strings.Contains(text, "NMI ")
		if caller != owner && caller != "" && (!backtraces || caller[0] != 'C') {
			continue
		}
		if strings.HasPrefix(text, "Kernel Offset:") || len(lines) == maxReportLines {
			break
		}
		lines = append(lines, text)
	}
	if first == nil {
		return nil
	}
	report := &Report{Kind: first.kind, Text: preface + strings.Join(lines, "\n") + "\n"}
	report.KernelVersion, report.Corrupted = report.find(kernelVersion), damage(first, lines)
	first.describe(report, lines)
	if title := former.Title(consoleLines(log), f.ignores); title != "" {
		report.aliases = append(report.aliases, title)
	}
	return report
}

// consoleLines yields the text and the caller of each line of a log.
func consoleLines(log string) iter.Seq2[string, string] {
	return func(yield func(text, caller string) bool) {
		for line := range strings.Lines(strings.TrimPrefix(log, "\ufeff")) {
			if !yield(split(line)) {
				return
			}
		}
	}
}

const cutHere = "------------[ cut here ]------------"

// nextPreface keeps the message that a WARN or a BUG prints before its own first line.
func nextPreface(preface, line string) string {
	switch {
	case line == "":
		return preface
	case line == cutHere:
		return line + "\n"
	case preface != "" && strings.Count(preface, "\n") < 4:
		return preface + line + "\n"
	}
	return ""
}

// damage says what is wrong with a report's first stack, if anything.
func damage(first *format, lines []string) string {
	traces, open, hasFrame := 0, false, false
	for _, line := range lines[1:] {
		line = strings.TrimSpace(line)
		switch {
		case endsStack(line) && traces > 0 && !hasFrame:
			return "its stack is empty"
		case endsStack(line):
			return ""
		case line == "<TASK>":
			open = true
		case line == "Call Trace:":
			traces++
		}
		hasFrame = hasFrame || frameLine.MatchString(line)
		foreign := traces > 1 || traces == 1 && formatOf(line) != nil
		if first.kind != KindHang && foreign || strings.HasPrefix(line, "FAULT_INJECTION:") {
			return "it is interleaved with other output"
		}
	}
	if open {
		return "it is cut off inside its stack"
	}
	return ""
}

var (
	taskName      = regexp.MustCompile(`Comm: (\S+)`)
	kernelVersion = regexp.MustCompile(`(?:Not tainted|Tainted: [A-Z ]+?) +(\d+\.\d+\S* #\S+)`)
)

// Task returns the name of the task that crashed, or "".
func (r *Report) Task() string { return r.find(taskName) }

func (r *Report) find(pattern *regexp.Regexp) string {
	if match := pattern.FindStringSubmatch(r.Text); match != nil {
		return match[1]
	}
	return ""
}
