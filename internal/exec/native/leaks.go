package native

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/vm"
)

// LeakOptions is what the kernel's command line needs for a guest to scan for leaks.
var LeakOptions = []string{"kmemleak=on", "LONGTAIL_LEAKS=1"}

const (
	// A scan takes at least five seconds. The more programs lie between two, the longer a search for the one that leaked.
	programsPerScan = 500
	scanInterval    = 30 * time.Second
	// scanLimit is many times what a large emulated guest takes.
	scanLimit = 10 * time.Minute
	leaked    = "kmemleak has found a leak"
)

// leakScans is the state of a guest's scans.
type leakScans struct {
	// asked takes a channel to close after the next scan. Waiting is the one that has been taken.
	asked   chan chan struct{}
	waiting chan struct{}
	// unscanned holds the programs since the last scan, which has ended at last.
	unscanned []exec.Execution
	last      time.Time
	// began is set while a scan goes on.
	began time.Time
	found string
}

// ScanLeaks waits for a scan, or for the end of the guest, which a leak brings about. It may be called during Run.
func (e *Executor) ScanLeaks(guest context.Context) {
	if e.features&featureLeaks == 0 {
		return
	}
	done := make(chan struct{})
	select {
	case e.leaks.asked <- done:
	case <-guest.Done():
	}
	select {
	case <-done:
	case <-guest.Done():
	}
}

// tendLeaks moves a scan on. While one is due, the guest is to get no programs.
func (e *Executor) tendLeaks() (isDue bool, reason string) {
	s := &e.leaks
	if e.features&featureLeaks == 0 {
		return false, ""
	}
	if s.waiting == nil && s.began.IsZero() {
		select {
		case s.waiting = <-s.asked:
		default:
		}
	}
	isLate := len(s.unscanned) >= programsPerScan || len(s.unscanned) > 0 && time.Since(s.last) > scanInterval
	switch {
	case s.waiting == nil && (!isLate || !e.ScansByItself):
		return false, ""
	case slices.ContainsFunc(e.procs, func(p *proc) bool { return p.inFlight() > 0 }):
	case s.began.IsZero():
		s.began = time.Now()
		e.guest.Console().Mark()
		atomic.OrUint32(&e.root.detectorsWanted, featureLeaks)
	case strings.Contains(e.guest.Console().SinceMark(), "longtail: no more leaks."):
		return true, e.endScan()
	case time.Since(s.began) > scanLimit:
		return true, "a scan for leaks does not end"
	}
	return true, ""
}

func (e *Executor) endScan() (reason string) {
	s := &e.leaks
	// The guest is about to clear the request, and would take the next one with it.
	if atomic.LoadUint32(&e.root.detectorsWanted) != 0 {
		return ""
	}
	s.found = firstLeak(e.guest.Console().SinceMark(), e.noise)
	if s.found != "" {
		e.atReport = s.unscanned
		return leaked
	}
	if s.waiting != nil {
		close(s.waiting)
	}
	s.waiting = nil
	s.unscanned = nil
	s.began = time.Time{}
	s.last = time.Now()
	return ""
}

var leakRecord = regexp.MustCompile(`(?m)^longtail: leaked(.*\n)((?:longtail: leak:.*\n)+)`)

// firstLeak words as a report the first of the leaks that executor/src/detectors.c has shown, and that is no noise.
func firstLeak(console string, noise exec.Noise) string {
	for _, match := range leakRecord.FindAllStringSubmatch(vm.ExecutorLines(console), -1) {
		report := "BUG: memory leak\nunreferenced object" + match[1] + strings.ReplaceAll(match[2], "longtail: leak:", "")
		if !noise.Has(report) {
			return report
		}
	}
	return ""
}
