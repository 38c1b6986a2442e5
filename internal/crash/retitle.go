package crash

import (
	"os"
	"strings"
)

// consoleHeading parts the programs of a log from its console.
const consoleHeading = "\nkernel console output (not intermixed with test programs):\n"

// CurrentTitle returns the title that a crash's first showing would get today. It differs from the stored one
// if an earlier release, or syzkaller, has titled it otherwise.
func (s *Store) CurrentTitle(c Crash) string {
	if title, ok := s.currentTitles.Load(c.ID); ok {
		return title.(string)
	}
	title := c.retitle()
	s.currentTitles.Store(c.ID, title)
	return title
}

func (c Crash) retitle() string {
	// The log goes first, since the stored report lacks whatever its parser has missed.
	log := c.Read("log0")
	report := Parse(log[max(strings.Index(log, consoleHeading), 0):])
	if report != nil && report.Matches(c.Title) {
		return report.Title
	}
	// The log may start with a report that the config ignores.
	report = Parse(c.Read("report0"))
	if report != nil && report.Corrupted == "" {
		return report.Title
	}
	return c.Title
}

// retitled returns the crash that is stored under an older title than the one with this ID. If one bug had
// several titles, it is the first that has a reproducer, or else the first.
func (s *Store) retitled(id string) (found Crash, ok bool) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if title, known := s.currentTitles.Load(entry.Name()); known && ID(title.(string)) != id {
			continue
		}
		c, err := s.read(entry.Name())
		if err != nil || ID(s.CurrentTitle(c)) != id {
			continue
		}
		if !ok || c.Reproduced && !found.Reproduced || c.Reproduced == found.Reproduced && c.First.Before(found.First) {
			found = c
			ok = true
		}
	}
	return found, ok
}
