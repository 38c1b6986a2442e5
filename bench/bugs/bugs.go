package main

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/diag"
)

var (
	// These say that an executor or a machine has failed, or that a report could not be read.
	noBug = regexp.MustCompile(
		`^$|^SYZFAIL|^lost connection|^no output|^unexpected kernel reboot|corrupted report| in corrupted$`)
	// One fault shows as a read or a write, in or out of bounds, by what lies next to it.
	guiltyFunction = regexp.MustCompile(` in (\w+)$`)
)

// causes gives, by title, the first of the titles that have been found to have its cause.
type causes map[string]string

func parseCauses(text string) causes {
	c := causes{}
	for line := range strings.Lines(diag.Normalize(text)) {
		titles := strings.Split(strings.TrimSpace(line), "\t")
		for _, title := range titles {
			if !strings.HasPrefix(titles[0], "#") {
				c[strings.TrimSpace(title)] = strings.TrimSpace(titles[0])
			}
		}
	}
	return c
}

// of names a title's cause. Titles that blame one function count as one bug.
func (c causes) of(title string) string {
	title = cmp.Or(c[title], title)
	if match := guiltyFunction.FindStringSubmatch(title); match != nil {
		return match[1]
	}
	return title
}

// bugs returns the first crash of each cause, with a reproducer if any of that cause has one.
func (c causes) bugs(crashes []found) (bugs []found) {
	crashes = slices.SortedStableFunc(slices.Values(crashes), func(a, b found) int {
		return cmp.Compare(a.Seconds, b.Seconds)
	})
	for _, crash := range crashes {
		if noBug.MatchString(crash.Title) {
			continue
		}
		at := slices.IndexFunc(bugs, func(bug found) bool { return c.of(bug.Title) == c.of(crash.Title) })
		if at < 0 {
			bugs = append(bugs, crash)
			continue
		}
		bugs[at].Reproduced = bugs[at].Reproduced || crash.Reproduced
		bugs[at].InC = bugs[at].InC || crash.InC
	}
	return bugs
}
