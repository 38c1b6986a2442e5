package crash

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// frameLine matches a frame that the unwinder is sure of; the others begin with "?". Its groups are
// what comes before, the name, a suffix such as ".cold" that varies with the compiler, the offset and the size.
var frameLine = regexp.MustCompile(
	`^((?:\.\.\.)?\s*(?:RIP: 0010:|pc : |\[<[0-9a-f]+>\] )?)(\w+)([\w.]*)\+(0x[0-9a-f]+)/(0x[0-9a-f]+)`)

// functionName returns a symbol as its source spells it, which differs for Rust.
func functionName(symbol string) string {
	if !strings.HasPrefix(symbol, "_R") {
		return symbol
	}
	// A symbol can refer back to its own parts, and so grow without bound. The limit is a power of 2.
	return demangle.Filter(symbol, demangle.NoParams, demangle.MaxLength(9))
}

// stack is a run of frames, innermost first, and the line that introduces them.
type stack struct {
	heading string
	frames  []string
}

// stacksOf returns all the stacks of a report. The program counter of a register dump opens the one after it.
func stacksOf(lines []string) []stack {
	var stacks []stack
	var current stack
	unwound := false
	for _, line := range lines {
		if match := frameLine.FindStringSubmatch(line); match != nil {
			current.frames = append(current.frames, functionName(match[2]))
			unwound = unwound || !strings.Contains(match[1], ":")
			continue
		}
		if endsStack(line) || unwound && isHeading(line) {
			stacks = append(stacks, current)
			current = stack{}
			unwound = false
		}
		if isHeading(line) {
			current.heading = line
		}
	}
	return slices.DeleteFunc(append(stacks, current), func(s stack) bool { return len(s.frames) == 0 })
}

func isHeading(line string) bool {
	return strings.HasSuffix(line, ":") || strings.HasPrefix(line, "page last ")
}

func endsStack(line string) bool {
	return strings.Contains(line, "</TASK>") ||
		strings.HasPrefix(line, "Allocated by") ||
		strings.HasPrefix(line, "---[ end trace")
}

// frames returns the first stack in some lines, without its helpers.
func frames(lines []string) []string { return withoutHelpers(firstStack(lines)) }

func withoutHelpers(names []string) []string {
	return slices.Compact(slices.DeleteFunc(append([]string{}, names...), helpers.MatchString))
}

// A source finds in a report the functions that may be to blame, the likeliest first.
type source func(lines []string) []string

// headerFrame matches the innermost frame in a first line, where it outlasts a broken stack.
var headerFrame = regexp.MustCompile(`^(?:BUG: K|WARNING: |Kernel panic).*? (\w+)[\w.]*\+0x[0-9a-f]+/0x`)

func withHeader(lines []string, frames []string) []string {
	return append(namedBy(headerFrame, 1)(lines[:min(len(lines), 1)]), frames...)
}

func firstStack(lines []string) []string { return withHeader(lines, anyStack(lines)) }

// callTrace is the stack of the task that made the report, as opposed to those that a detector has saved.
func callTrace(lines []string) []string {
	if frames := unwoundStack(lines); frames != nil {
		return withHeader(lines, frames)
	}
	return firstStack(lines)
}

// stackUnder is the first stack whose heading matches a pattern.
func stackUnder(pattern string) source {
	heading := regexp.MustCompile(pattern)
	return func(lines []string) []string {
		for _, s := range stacksOf(lines) {
			if heading.MatchString(s.heading) {
				return s.frames
			}
		}
		return nil
	}
}

// namedBy is the functions that a pattern's group finds in the first n lines that it matches.
func namedBy(pattern *regexp.Regexp, n int) source {
	return func(lines []string) []string {
		var names []string
		for _, line := range lines {
			if match := pattern.FindStringSubmatch(line); match != nil && len(names) < n {
				names = append(names, functionName(match[1]))
			}
		}
		return names
	}
}

var (
	lockSite = regexp.MustCompile(`, at: (?:\[<[0-9a-f]+>\] )?(\w+)[\w.]*\+0x`)
	workSite = regexp.MustCompile(`(?:last function: |workfn=)(\w+)`)

	anyStack     = stackUnder(``)
	unwoundStack = stackUnder(`Call [Tt]race:`)
	freedIn      = namedBy(regexp.MustCompile(`^Freed in (\w+)[\w.]*\+0x`), 1)
	workFunction = namedBy(workSite, 1)
)

// lockSites is where the first n locks of a report of lockdep's were taken.
func lockSites(n int) source { return namedBy(lockSite, n) }

func namesFunction(line string) bool {
	return frameLine.MatchString(line) || lockSite.MatchString(line) || workSite.MatchString(line)
}

// stalledStack is the stack of a CPU that is stuck. A watchdog may show idle CPUs and its own threads first.
func stalledStack(lines []string) []string {
	var fallback []string
	for _, s := range stacksOf(lines) {
		frames := interrupted(s.frames)
		names := withoutHelpers(frames)
		if len(names) > 0 && !bystanders.MatchString(outermost(names)) {
			return frames
		}
		if fallback == nil {
			fallback = frames
		}
	}
	return fallback
}

// interrupted leaves out the interrupt in which a watchdog runs.
func interrupted(frames []string) []string {
	watchdog := slices.IndexFunc(frames, watchdogs.MatchString)
	if watchdog < 0 {
		return frames
	}
	entry := slices.IndexFunc(frames[watchdog:], interruptEntries.MatchString)
	if entry < 0 {
		return frames[:watchdog]
	}
	return frames[watchdog+entry+1:]
}
