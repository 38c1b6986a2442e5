package campaign

import (
	"fmt"
	"strings"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// reportOf returns the kernel's report of a loss or, if it made none, one that says how it went.
func reportOf(loss *exec.Loss) *crash.Report {
	// When init gives up the kernel panics, which says less than init did.
	if report := crash.Parse(loss.Console); report != nil && (!loss.ExecutorFailed || report.Kind != "panic") {
		return report
	}
	return &crash.Report{Title: crash.Title(loss.Reason), Kind: crash.KindLost, Frames: []string{}}
}

// logOf returns a crash log in the form that syzkaller's tools read.
func logOf(loss *exec.Loss) string {
	var log strings.Builder
	log.WriteString("last executing test programs:\n\n")
	for _, e := range loss.Recent {
		fmt.Fprintf(&log, "%v ago: executing program %d (id=%d):\n%s\n", time.Since(e.Started).Round(time.Microsecond), e.Proc, e.ID, e.Prog.Text())
	}
	log.WriteString("kernel console output (not intermixed with test programs):\n\n" + loss.Console)
	return log.String()
}

// suspects returns the calls that were running, narrowed to one proc's if the report names it.
func suspects(loss *exec.Loss, report *crash.Report) (calls []*prog.Syscall) {
	var proc int
	_, unnamed := fmt.Sscanf(report.Task(), "longtail.%d", &proc)
	for _, e := range loss.Recent {
		if e.InCall != nil && (unnamed != nil || e.Proc == proc) {
			calls = append(calls, e.InCall)
		}
	}
	return calls
}
