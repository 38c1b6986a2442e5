package campaign

import (
	"maps"
	"sync"
)

// unsavedCrashes counts the showings of the crashes that are past the workdir's limit of titles.
type unsavedCrashes struct {
	mu     sync.Mutex
	counts map[string]int
}

// A guest whose memory is corrupt can make up titles without end. Past this many, they count as one.
const (
	maxUnsavedTitles = 1000
	otherTitles      = "other titles"
)

func (u *unsavedCrashes) add(title string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counts == nil {
		u.counts = map[string]int{}
	}
	if u.counts[title] == 0 && len(u.counts) >= maxUnsavedTitles {
		title = otherTitles
	}
	u.counts[title]++
}

func (u *unsavedCrashes) all() map[string]int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.counts)
}
