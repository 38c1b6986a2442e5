// Package exec is where sources of programs meet the executors that run them.
package exec

import (
	"cmp"
	"context"
	"time"

	"longtail/internal/prog"
	"longtail/internal/vm"
)

// Collect says what to record of a program's calls, besides their errnos.
type Collect uint8

// The choices of Collect.
const (
	CollectNothing Collect = iota
	CollectCoverage
	CollectComparisons
)

// Request asks for one program to be run or, if Prog is nil, for the files that match Glob.
type Request struct {
	Prog    *prog.Prog
	Glob    string
	Collect Collect
	// Fresh asks for a process that has run no other program.
	Fresh bool
	// Tolerant lets the program meet changes that earlier ones have made to the network.
	Tolerant bool
	// Sandbox asks the native executor for another sandbox than the run's. Changing over takes a while.
	Sandbox string
	// Loops asks the native executor to run the program so many more times, with only its descriptors
	// closed in between. The result is the last run's.
	Loops int
	// OnlyNew lets the executor leave out the edges that it has reported before, and the trace.
	OnlyNew bool
	// Done is for the maker of the request. It must be quick, and must not keep the Result or its slices.
	Done func(*Result)
}

// Status says how a request ended.
type Status uint8

// The ways that a request ends.
const (
	// Completed means that every call was made, though some may have stayed blocked.
	Completed Status = iota
	// Died means that the program ended its own process.
	Died
	TimedOut
	// Lost means that the guest went down while the program ran.
	Lost
	// NotRun means that the guest went down, or was stopped, before it could finish. It is safe to ask again.
	NotRun
	// Refused means that no executor could run the request; Result.Err says why.
	Refused
)

func (s Status) String() string {
	return [...]string{"completed", "died", "timed out", "lost", "not run", "refused"}[s]
}

// Result is what came of a request.
type Result struct {
	Status Status
	Err    error
	// Calls has an entry for each call of the program.
	Calls []CallResult
	// Trace lists the blocks that count as coverage, and for no call: those of closing what the program
	// has left open or, if it is Lost, all that it had reached.
	Trace []uint64
	// Begun has, for a program that is Lost, the calls that it had come to.
	Begun []CallResult
	// Elapsed is the guest's time for the program, and for preparing and cleaning up.
	Elapsed time.Duration
	// Paths answers a glob.
	Paths []string
	// Output is what the executor printed while it ran the program.
	Output string
}

// CallResult is what came of one call. Errno means something only if the call Finished.
type CallResult struct {
	Started, Finished, Blocked, FaultInjected bool
	// Overflowed is set if the call filled KCOV's buffer, so that the end of its trace is missing.
	Overflowed bool

	Errno int
	// Returned is its value, if it has no errno. The stock executor does not tell it.
	Returned int64
	// Rejection is the errno with which the kernel has answered a netlink message or a request of io_uring,
	// or NoAnswer. The call that sends one succeeds either way. The stock executor does not read answers.
	// The fuzzing loop also sets OtherCommand here.
	Rejection int
	// Trace lists the kernel's blocks in the order that they ran or, with Features.Edges, in any order.
	Trace       []uint64
	Edges       []uint32
	Comparisons []prog.Comparison
}

// Failure returns the call's errno or else its rejection.
func (c *CallResult) Failure() int { return cmp.Or(c.Errno, c.Rejection) }

// Succeeded reports whether the call has returned, and the kernel has done what it asked.
func (c *CallResult) Succeeded() bool { return c.Finished && c.Failure() == 0 }

// Source supplies requests.
type Source interface {
	// Next returns a request, or nil if there is none just now. It does not block.
	Next() *Request
	// Done gets each of its requests back exactly once, on the goroutine that calls Next, and passes the
	// result on to the request's own Done. It must be quick.
	Done(*Request, *Result)
}

// Ending is a Source that can want its requests back. An executor then starts as few more as it can.
type Ending interface {
	IsEnding() bool
}

// Features says what a guest's kernel can do for the fuzzer.
type Features struct {
	Coverage, Comparisons, Faults bool
	// Edges is set if the executor makes edges itself, in a way of its own.
	Edges bool
	// Version is the kernel's own account of its build, if the executor has read it.
	Version string
	// Patience is how long after the start of a hang the kernel may yet report it.
	Patience time.Duration
}

// Executor runs requests in one guest.
type Executor interface {
	Features() Features
	// Unsupported says why the executor cannot make a call, or returns "".
	Unsupported(*prog.Syscall) string
	// Run serves source until ctx ends, when it returns nil, or until the guest goes down. Either
	// way every request that it took is done by then.
	Run(ctx context.Context, source Source) *Loss
	// Console returns the end of the guest's output.
	Console() string
	Close() error
}

// Noise says which data races and leaks are of no interest, given the first line of a race or all of a leak.
type Noise func(report string) bool

// Has is false for a nil Noise.
func (n Noise) Has(report string) bool { return n != nil && n(report) }

// Loss describes a guest that went down.
type Loss struct {
	// Reason says how that was noticed. It serves as the title if the console holds no report.
	Reason  string
	Console string
	// ExecutorFailed is set if Reason is the executor's own last word.
	ExecutorFailed bool
	// Stalled is set if the machine was still up, but made no progress.
	Stalled bool
	// LastWords is the end of the console, from when the executor last made progress, if that can explain the loss.
	LastWords string
	// State is QEMU's view of the machine, or nil if it is no guest.
	State *vm.State
	// Noise has the reports on the console that the guest has gone on after.
	Noise Noise
	// Recent lists the last programs of each proc, oldest first.
	Recent []Execution
}

// Execution is a program that a guest has run, or was running.
type Execution struct {
	Prog     *prog.Prog
	Proc, ID int
	Started  time.Time
	// InCall is the call that was running when the guest went down, or nil. Call is its index.
	InCall *prog.Syscall
	Call   int
}
