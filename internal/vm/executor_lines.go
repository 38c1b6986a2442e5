package vm

import (
	"regexp"
	"slices"
	"strings"
)

// The executor shares the console with the kernel, which prints whenever it likes.
var (
	timestamp = regexp.MustCompile(`\[[ \d]{5,}\.\d{6}\]`)
	// The executor's lines start so: its own, and those of /proc/PID/stack.
	executorPrefixes = []string{"longtail: ", "[<0>] "}
)

// untangle is for a line of the executor's into which the kernel has printed a whole one of its own. It moves
// the kernel's to the front, and returns the length of the other, which has yet to go on.
func untangle(line []byte) (unfinished int) {
	if at := timestamp.FindIndex(line); at != nil && line[len(line)-1] == '\n' {
		unfinished = at[0]
	}
	begun := string(line[:unfinished])
	fits := func(prefix string) bool { return strings.HasPrefix(begun, prefix) || strings.HasPrefix(prefix, begun) }
	if !slices.ContainsFunc(executorPrefixes, fits) {
		return 0
	}
	copy(line[copy(line, line[unfinished:]):], begun)
	return unfinished
}

// ExecutorLines returns a console's text with only the executor's lines.
func ExecutorLines(console string) string {
	var own strings.Builder
	for line := range strings.Lines(console) {
		if slices.ContainsFunc(executorPrefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			own.WriteString(line)
		}
	}
	return own.String()
}
