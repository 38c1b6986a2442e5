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
	// Kind is the detector, such as "KASAN" or "WARNING", or one of the constants below.
	Kind string `json:"kind"`
	// Frames is the stack, innermost first, without the frames of the detectors themselves.
	Frames []string `json:"frames"`
	// Text is the report without its timestamps.
	Text string `json:"report"`
	Details

	// guilty is the frame that the title names.
	guilty string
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
	maxTitle       = 160
	maxReportLines = 1000
	maxLine        = 1000
)

// linePrefix matches a timestamp and a caller's ID, both optional.
var linePrefix = regexp.MustCompile(`^(?:\s*(?:<\d+>)?(?:\[ *\d+\.\d+\])(?:\[ *([TC]\d+)\])? ?|\s*\[ *([TC]\d+)\] ?|<\d+>)?`)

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
	var first *rule
	var owner, preface string
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(log, "\ufeff")) {
		text, caller := split(line)
		if first == nil {
			if first, owner, text = f.match(text), caller, strings.TrimSpace(text); first == nil {
				preface = nextPreface(preface, text)
				continue
			}
		}
		// A hang is reported by one CPU and shown by another.
		if caller != owner && caller != "" && first.kind != KindHang {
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
	report := &Report{Kind: first.kind, Frames: frames(lines), Text: preface + strings.Join(lines, "\n") + "\n"}
	report.KernelVersion, report.Corrupted = report.find(kernelVersion), damage(first, lines)
	first.word(report, lines[0])
	return report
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
func damage(first *rule, lines []string) string {
	traces, open, hasFrame := 0, false, false
	for _, line := range lines[1:] {
		if line = strings.TrimSpace(line); endsStack(line) && traces > 0 && !hasFrame {
			return "its stack is empty"
		} else if endsStack(line) {
			return ""
		}
		hasFrame = hasFrame || frameLine.MatchString(line)
		if open = open || line == "<TASK>"; line == "Call Trace:" {
			traces++
		}
		if first.kind != KindHang && (traces > 1 || traces == 1 && matchRule(line) != nil || strings.HasPrefix(line, "FAULT_INJECTION:")) {
			return "it is interleaved with other output"
		}
	}
	if open {
		return "it is cut off inside its stack"
	}
	return ""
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
