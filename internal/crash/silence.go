package crash

import (
	"cmp"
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
	// Stalled is set if the machine was still up, but made no progress.
	Stalled bool
	// LastWords is the end of the console, from when the executor last made progress.
	LastWords string
	// State is nil if the machine is no QEMU guest.
	State *vm.State
}

var (
	oomKill = regexp.MustCompile(`Out of memory: Killed process`)
	// The kernel panics when it has nothing left to kill.
	oomPanic = regexp.MustCompile(`deadlocked on memory|panic_on_oom is enabled`)
	// These last words of an executor say that it was killed on a program's orders, that programs have used
	// something up, or that the kernel lacks a sandbox. Any other failure is left to the kernel to answer for.
	excuse = regexp.MustCompile(`has died: Killed$|which needs CONFIG_USER_NS|Cannot allocate memory|` +
		`No space left on device|Resource temporarily unavailable|Too many open files`)
)

// Diagnose returns the kernel's report of a loss or, if it made none, one of longtail's. That is a crash
// too, unless something else is shown to be the cause. Symbols is called only for a hang, and may return nil.
func (f Filter) Diagnose(loss Loss, symbols func() *kernel.Symbols) *Report {
	report, state := f.Parse(loss.Console), loss.State
	if state == nil {
		state = &vm.State{}
	}
	stuck, _ := state.Stuck()
	plain := func(kind, title string) *Report { return &Report{Title: Title(title), Kind: kind, Frames: []string{}} }
	switch {
	case state.Misemulated:
		return plain(KindHost, "QEMU ran code that another CPU had replaced")
	case report == nil:
	case report.Kind == "panic" && oomPanic.MatchString(report.Title):
		return plain(KindMemory, "the guest ran out of memory")
	case report.Kind == "panic" && loss.ExecutorFailed && strings.Contains(report.Title, "kill init"):
		// Init has ended on purpose, having said why.
	case stuck >= 0 && strings.HasPrefix(report.Title, "INFO: task hung"):
		// Which task waits for the one that spins, and where, is chance.
		spinner := hangReport(state, symbols())
		spinner.Text += "\nThe kernel has reported a task that waits meanwhile:\n" + report.Text
		return spinner
	default:
		return report
	}
	// Tasks that are blocked beside one that spins mostly wait for that.
	said := vm.ExecutorLines(loss.Console)
	shown := cmp.Or(runningReport(said), blockedReport(said))
	switch {
	case state.HostProblem != "":
		return plain(KindHost, loss.Reason+": "+state.HostProblem)
	case loss.ExecutorFailed && excuse.MatchString(loss.Reason):
		return plain(KindExecutor, loss.Reason)
	case stuck >= 0 && !loss.ExecutorFailed:
		spinner := hangReport(state, symbols())
		if shown != nil && slices.ContainsFunc(spinner.Frames, isConsoleThread) {
			return shown
		}
		return spinner
	case shown != nil:
		return shown
	case state.Reset && !loss.ExecutorFailed:
		return plain(KindLost, "unexpected kernel reboot")
	case oomKill.MatchString(loss.LastWords) && !state.IsIdle():
		return plain(KindMemory, "the guest ran out of memory")
	case loss.Stalled:
		return plain(KindHang, loss.Reason)
	}
	return plain(KindLost, loss.Reason)
}
