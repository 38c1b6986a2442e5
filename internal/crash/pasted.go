package crash

import (
	"regexp"
	"strings"

	"github.com/acarl005/stripansi"

	"longtail/internal/diag"
)

var (
	// quoted leaves the mark that KASAN puts before a row of its shadow memory.
	quoted = regexp.MustCompile(`^(?: *>)*? ?(>[0-9a-f]{16}:)|^(?: *>)+ ?`)
	// logged matches what journalctl and syslog put first: a time, perhaps a host, and who has spoken.
	logged = regexp.MustCompile(`^(?:[^\[:]{0,20}\d\d:\d\d:\d\d\S*|\d+\.\d{6})(?: [\w.-]+){0,3} ([\w./@-]+)(?:\[\d+\])?:(?: |$)`)
	// monotonic is the same with the time since boot. Only the word tells it from a driver's own prefix.
	monotonic = regexp.MustCompile(`^\[ *\d+\.\d+[^\]]*\] (?:[\w.-]+ )?kernel:(?: |$)`)
	// record is the header of a line of /dev/kmsg.
	record = regexp.MustCompile(`^\d+,\d+,\d+,[^;]*?(?:caller=([TC]\d+)[^;]*)?;`)
	// dmesg matches the level of -x, and the times of -T, -H, -d and --time-format=iso.
	dmesg = regexp.MustCompile(`^(?:(?:kern|user) *:\w+ *: )?` +
		`(?:\[[^\]]*(?:\d\d:\d\d|[+<] *\d+\.\d+)[^\]]*\] ?|\d{4}-\d\d-\d\dT\S+ ?)?`)
	// decoded matches a frame in which scripts/decode_stacktrace.sh has put places for the offset.
	decoded = regexp.MustCompile(`(^|[ :])([A-Za-z_][\w.]*)( \((?:\S+\.(?:c|h|S|rs):[\d?]|\?\?:))`)

	// A serial line doubles the carriage returns of a terminal.
	serialEnds = strings.NewReplacer("\r\r\n", "\n")
	// These are the escapes of /dev/kmsg and of rsyslog.
	escapes = strings.NewReplacer(`\x0a`, "\n", `\x09`, "\t", "#012", "\n", "#011", "\t")
)

const noOffset = "+0x0/0x0"

// ParsePasted is Parse for a log that may have been through dmesg, a logger, a terminal, a mailer or
// the kernel's decoding script.
func (f Filter) ParsePasted(log string) *Report {
	var console strings.Builder
	for line := range strings.Lines(diag.Normalize(serialEnds.Replace(log))) {
		if text, isKernels := unwrap(strings.TrimRight(line[:min(len(line), 2*maxLine)], " \t\n")); isKernels {
			console.WriteString(escapes.Replace(text) + "\n")
		}
	}
	report := f.Parse(console.String())
	if report != nil {
		report.Text = strings.ReplaceAll(report.Text, noOffset+" (", " (")
	}
	return report
}

// unwrap returns a line as the console would have shown it.
func unwrap(line string) (text string, isKernels bool) {
	line = quoted.ReplaceAllString(stripansi.Strip(line), "$1")
	if match := logged.FindStringSubmatch(line); match != nil && !dmesgTime.MatchString(line) {
		if match[1] != "kernel" {
			return "", false
		}
		line = line[len(match[0]):]
	}
	line = monotonic.ReplaceAllString(line, "")
	if match := record.FindStringSubmatch(line); match != nil {
		line = line[len(match[0]):]
		if match[1] != "" {
			line = "[" + match[1] + "] " + line
		}
	}
	line = line[len(dmesg.FindString(line)):]
	return decoded.ReplaceAllString(line, "${1}${2}"+noOffset+"${3}"), true
}

// dmesgTime tells the time of dmesg --time-format=iso, which no name follows, from a logger's.
var dmesgTime = regexp.MustCompile(`^\S+T[\d:]+,\d{6}`)
