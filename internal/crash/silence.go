package crash

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"longtail/internal/kernel"
	"longtail/internal/vm"
)

// Loss is the evidence about a machine that has gone down.
type Loss struct {
	// Reason says how that was noticed; ExecutorFailed is set if it is the executor's own last word.
	Reason, Console string
	ExecutorFailed  bool
	// Unkillable is set if a program would not end, though the kernel ran on.
	Unkillable bool
	// State is nil if the machine is no QEMU guest, or was not examined since it printed a report.
	State *vm.State
}

var outOfMemory = regexp.MustCompile(`Out of memory: Killed process|Out of memory and no killable|System is deadlocked on memory`)

// Diagnose returns the kernel's report of a loss or, if it made none, one that says whose fault it is.
// Symbols is called only for a hang, and may return nil.
func (f Filter) Diagnose(loss Loss, symbols func() *kernel.Symbols) *Report {
	report, state := f.Parse(loss.Console), loss.State
	plain := func(kind, title string) *Report { return &Report{Title: Title(title), Kind: kind, Frames: []string{}} }
	switch {
	// The kernel also panics when init ends and when no memory is left, which are not its bugs.
	case report != nil && (report.Kind != "panic" || !loss.ExecutorFailed && !strings.Contains(report.Title, "deadlocked on memory")):
		return report
	case state != nil && state.HostProblem != "":
		return plain(KindHost, loss.Reason+": "+state.HostProblem)
	case state != nil && state.StuckCPU() >= 0:
		return hangReport(state, symbols())
	case outOfMemory.MatchString(lastPart(loss.Console)):
		return plain(KindMemory, "the guest ran out of memory")
	case loss.ExecutorFailed:
		return plain(KindExecutor, loss.Reason)
	case state == nil:
		return plain(KindLost, loss.Reason)
	case state.Reset:
		return plain(KindLost, "unexpected kernel reboot")
	case loss.Unkillable:
		return plain(KindHang, loss.Reason)
	}
	return plain(KindExecutor, loss.Reason+": the kernel runs, but the executor has stopped")
}

// lastPart leaves out kills that the guest has long survived.
func lastPart(console string) string { return console[max(len(console)-4096, 0):] }

// hangReport words QEMU's view of a CPU as a kernel would, with the frames that every sample shares.
func hangReport(state *vm.State, symbols *kernel.Symbols) *Report {
	samples := state.CPUs[state.StuckCPU()]
	var text strings.Builder
	fmt.Fprintf(&text, "The kernel printed no report. QEMU shows CPU %d stuck in it:\n%s\n", state.StuckCPU(), samples[0].Registers)
	var shared []string
	for i, sample := range samples {
		var lines []string
		for _, pc := range sample.Stack {
			lines = append(lines, " "+symbols.Describe(pc))
		}
		fmt.Fprintf(&text, "\nCall Trace of sample %d:\n%s\n", i+1, strings.Join(lines, "\n"))
		names := frames(lines)
		if i == 0 {
			shared = names
		}
		shared = slices.DeleteFunc(shared, func(name string) bool { return !slices.Contains(names, name) })
	}
	r := &Report{Title: "kernel hang", Kind: KindHang, Frames: shared, Text: text.String(), guilty: outermost(shared)}
	if r.guilty != "" {
		r.Title = Title("kernel hang in " + callEntry.ReplaceAllString(r.guilty, ""))
	}
	return r
}
