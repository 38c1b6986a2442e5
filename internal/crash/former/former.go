// Package former titles a report as longtail's first release did. Workdirs and reproducers hold such titles,
// and must go on matching their crashes. Like a migration, it is never changed, and its mistakes stay.
package former

import (
	"cmp"
	"iter"
	"regexp"
	"strings"
)

const (
	maxTitle       = 160
	maxReportLines = 1000
)

var (
	hang        = regexp.MustCompile(`^(?:BUG: soft lockup|INFO: task hung|INFO: rcu detected stall)`)
	kasanAccess = regexp.MustCompile(`(?m)^(Read|Write) of size`)
	heldAt      = regexp.MustCompile(`, at: (\w+)[\w.]*\+0x`)
	address     = regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{8,})\b`)
	number      = regexp.MustCompile(`\b\d+\b`)
)

// Title returns the title of the first report that is not ignored, or "". console yields each line's text and caller.
func Title(console iter.Seq2[string, string], ignored func(line string) bool) string {
	var first *rule
	var owner string
	var lines []string
	for text, caller := range console {
		if first == nil {
			owner = caller
			text = strings.TrimSpace(text)
			first = ruleOf(text, ignored)
		}
		if first == nil || caller != owner && caller != "" && !hang.MatchString(first.title) {
			continue
		}
		if strings.HasPrefix(text, "Kernel Offset:") || len(lines) == maxReportLines {
			break
		}
		lines = append(lines, text)
	}
	if first == nil {
		return ""
	}
	return first.word(lines)
}

func ruleOf(line string, ignored func(string) bool) *rule {
	if !strings.ContainsAny(line, ":,") && !strings.Contains(line, " to handle ") {
		return nil
	}
	for i := range rules {
		if rules[i].pattern.MatchString(line) && !ignored(line) {
			return &rules[i]
		}
	}
	return nil
}

func (r *rule) word(lines []string) string {
	text := strings.Join(lines, "\n")
	title := strings.ReplaceAll(r.title, "{access}", find(kasanAccess, text))
	title = string(r.pattern.ExpandString(nil, title, lines[0], r.pattern.FindStringSubmatchIndex(lines[0])))
	if r.blame != nil {
		guilty := cmp.Or(r.blame(frames(lines)), find(heldAt, text))
		title += " in " + cmp.Or(callEntry.ReplaceAllString(guilty, ""), "corrupted")
	}
	title = number.ReplaceAllString(address.ReplaceAllString(title, "ADDR"), "NUM")
	title = strings.Join(strings.Fields(title), " ")
	return strings.ToValidUTF8(title[:min(len(title), maxTitle)], "")
}

func find(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}
