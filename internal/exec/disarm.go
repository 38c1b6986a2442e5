package exec

import "bytes"

// No report's first line is shorter, and in binary data few lines are printable for so long.
const minReportLine = 8

// Disarm joins to the line before it each line of an encoded program that would pass for the start of
// a report. The kernel quotes some strings in its log, such as a bad mount option, newlines and all.
func Disarm(encoded []byte, startsReport func(line string) bool) {
	for rest := encoded; startsReport != nil; {
		newline := bytes.IndexByte(rest, '\n')
		if newline < 0 {
			return
		}
		line := rest[newline+1:]
		length := 0
		for length < len(line) &&
			(line[length] >= ' ' && line[length] <= '~' || line[length] == '\t' || line[length] == '\r') {
			length++
		}
		if length >= minReportLine && startsReport(string(bytes.ReplaceAll(line[:length], []byte("\r"), nil))) {
			rest[newline] = ' '
		}
		rest = line
	}
}
