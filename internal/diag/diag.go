// Package diag words errors about a place in a text file: where, why, and what to try.
package diag

import (
	"fmt"
	"iter"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Error is a problem at one place of a file. Line and Col count from 1; Col counts bytes.
type Error struct {
	File      string
	Line, Col int
	Message   string
	// Source is the text of the line, and Hint a suggestion. Either may be empty.
	Source, Hint string
}

// Summary returns the place, the message and the hint on one line.
func (e *Error) Summary() string {
	if e.Hint == "" {
		return e.headline()
	}
	return e.headline() + "; " + Printable(e.Hint)
}

// Error returns the place and message, then the line with a caret and the hint under it.
func (e *Error) Error() string {
	if e.Source == "" {
		return e.Summary()
	}
	line, caret := excerpt(e.Source, e.Col-1)
	text := fmt.Sprintf("%s\n    %s\n    %s^ %s", e.headline(), line, strings.Repeat(" ", caret), Printable(e.Hint))
	return strings.TrimRight(text, " ")
}

func (e *Error) headline() string {
	place := fmt.Sprintf("%d:%d", e.Line, e.Col)
	if e.File != "" {
		place = e.File + ":" + place
	}
	return place + ": " + Printable(e.Message)
}

// A line that holds a disk image runs to megabytes, so only the part near the error is shown.
const excerptReach = 80

func excerpt(line string, at int) (text string, caret int) {
	at = min(max(at, 0), len(line))
	before, after := line[:at], line[at:]
	if len(before) > excerptReach {
		before = "..." + before[len(before)-excerptReach:]
	}
	if len(after) > excerptReach {
		after = after[:excerptReach] + "..."
	}
	before = Printable(before)
	return before + Printable(strings.TrimRight(after, "\r\n")), len([]rune(before))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Normalize drops a text file's byte order mark, and ends each of its lines with a newline.
func Normalize(text string) string { return lineEnds.Replace(strings.TrimPrefix(text, "\ufeff")) }

// Printable makes one line of untrusted text safe to show on a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\t':
			return ' '
		case !unicode.IsPrint(r):
			return '?'
		}
		return r
	}, text)
}

// PrintableLines is Printable for text whose lines and tabs stay.
func PrintableLines(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, Normalize(text))
}

// No real name is longer, and edit distance is quadratic.
const maxSuggestLen = 200

// Nearest returns the candidate that name is most likely a misspelling of, or "".
func Nearest(name string, candidates iter.Seq[string]) string {
	if len(name) > maxSuggestLen {
		return ""
	}
	best, bestDistance := "", len(name)/3+1
	for candidate := range candidates {
		if gap := len(candidate) - len(name); gap > bestDistance || -gap > bestDistance {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < bestDistance || distance == bestDistance && (best == "" || candidate < best) {
			best = candidate
			bestDistance = distance
		}
	}
	return best
}

// DidYouMean words Nearest as a hint, or returns "" when nothing is near.
func DidYouMean(name string, candidates iter.Seq[string]) string {
	if nearest := Nearest(name, candidates); nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return ""
}

// Catch returns the T that work panics with, or T's zero value. A parser that gives up by such a
// panic needs no error check at each step.
func Catch[T any](work func()) (problem T) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			problem, ok = r.(T)
			if !ok {
				panic(r)
			}
		}
	}()
	work()
	return problem
}
