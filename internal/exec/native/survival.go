package native

import (
	"slices"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/vm"
)

// SurviveWarnings has the kernel go on after a warning. From then on, tolerate is asked about each report
// that the kernel has outlived, and the guest is lost only if it says no. It must come before Run.
func (e *Executor) SurviveWarnings(tolerate func(*exec.Loss) bool) {
	e.tolerate = tolerate
	atomic.StoreUint32(&e.root.survivesWarnings, 1)
}

// isSettling reports whether init has yet to see to that, or to starting KCSAN.
func (e *Executor) isSettling() bool {
	return e.tolerate != nil && atomic.LoadUint32(&e.root.survivesWarnings) != 0 ||
		atomic.LoadUint32(&e.root.detectorsWanted) != 0
}

// outlivesReport waits for the end of a report, and returns whether the guest may go on.
func (e *Executor) outlivesReport() bool {
	// A kernel that does not panic goes on to other programs, so this is the moment to see who was running.
	e.atReport = e.executions()
	if !e.awaitReportEnd() || e.tolerate == nil {
		return false
	}
	if !e.tolerate(&exec.Loss{Reason: reported, Console: e.guest.Console().Text(), Recent: e.atReport}) {
		return false
	}
	e.atReport = nil
	e.guest.Console().Rearm()
	return true
}

// awaitReportEnd returns true once the heart has beaten twice with nothing printed.
func (e *Executor) awaitReportEnd() (alive bool) {
	const quietBeats, interval = 2, 10 * time.Millisecond
	printed, beat := 0, uint32(0)
	for began := time.Now(); time.Since(began) < vm.ReportGrace; {
		select {
		case <-e.guest.Down():
			return false
		case <-time.After(interval):
		}
		now := atomic.LoadUint32(&e.root.heartbeat)
		if length := e.guest.Console().Len(); length != printed {
			printed = length
			beat = now
		}
		if now-beat >= quietBeats {
			return true
		}
	}
	return false
}

// executions returns the last programs of all procs, oldest first.
func (e *Executor) executions() (all []exec.Execution) {
	for _, p := range e.procs {
		e.collect(p)
		all = append(all, p.executions()...)
	}
	slices.SortStableFunc(all, func(a, b exec.Execution) int { return a.Started.Compare(b.Started) })
	return all
}
