package crash

import (
	"regexp"
	"slices"
	"strings"
)

// Filter holds the lists of a syz-manager config that say which crashes matter.
type Filter struct {
	// Ignores is matched against a report's first line. The guest then goes on.
	Ignores []*regexp.Regexp
	// Suppressions is matched against the whole console. The guest is replaced, and nothing is saved.
	Suppressions []*regexp.Regexp
	// Interests, if there are any, suppresses the crashes whose title, guilty file and maintainers it misses.
	Interests []*regexp.Regexp
	// Noise, if set, has more first lines to ignore.
	Noise func(line string) bool
}

func matchAny(patterns []*regexp.Regexp, texts ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(texts, pattern.MatchString)
	})
}

func (f Filter) ignores(text string) bool {
	return matchAny(f.Ignores, text) || f.Noise != nil && f.Noise(text)
}

func (f Filter) match(text string) *format {
	text = strings.TrimSpace(text)
	format := formatOf(text)
	if format == nil || f.ignores(text) {
		return nil
	}
	return format
}

// Starts reports whether a console line is the first of a report that is not ignored.
func (f Filter) Starts(line string) bool {
	text, _ := split(line)
	return f.match(text) != nil
}

// Suppresses reports whether a crash is not to be saved. It calls symbolize only if it must.
func (f Filter) Suppresses(r *Report, console string, symbolize func(*Report)) bool {
	if matchAny(f.Suppressions, console, r.Title) {
		return true
	}
	if len(f.Interests) == 0 || matchAny(f.Interests, r.Title) {
		return false
	}
	symbolize(r)
	return r.GuiltyFile == "" || !matchAny(f.Interests, append([]string{r.GuiltyFile}, r.Maintainers...)...)
}
