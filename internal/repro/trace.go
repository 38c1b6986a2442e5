package repro

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"longtail/internal/exec"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// Trace is one run of a reproducer, call by call.
type Trace struct {
	// Title is that of the crash that it has given, or "".
	Title string       `json:"title"`
	Calls []TracedCall `json:"calls"`
}

// TracedCall is one call, with its outcome.
type TracedCall struct {
	Name string `json:"name"`
	// Text is the call with its arguments, much as strace shows them.
	Text string `json:"text"`
	// Result is -1 with an errno, and nil for a call that did not return.
	Result *int64 `json:"result"`
	Errno  int    `json:"errno"`
	Error  string `json:"error,omitempty"`
	// State is "returned", "blocked", "crashed" or "not made".
	State         string `json:"state"`
	FaultInjected bool   `json:"fault_injected"`
	// Functions lists the kernel's that it went through, in the order of first entering them.
	Functions []string `json:"functions"`
}

// TraceOf runs a reproducer until it crashes, as often as that may take, and returns its last round.
func TraceOf(ctx context.Context, guests Guests, r Reproducer) (trace Trace, err error) {
	guests.Expect(r.Title)
	symbols := guests.Kernel().Symbols()
	const mostRuns = 20
	var outcome Outcome
	var last [][]TracedCall
	for run := 0; run < min(r.runsNeeded(), mostRuns) && outcome.Report == nil && err == nil; run++ {
		last = make([][]TracedCall, len(r.Programs))
		recipe, lost := r.Recipe, make([]bool, len(r.Programs))
		recipe.Observe = func(program int, result *exec.Result) {
			if result.Status != exec.NotRun && !lost[program] {
				last[program] = traceProgram(r.Programs[program], result, symbols)
				lost[program] = result.Status == exec.Lost
			}
		}
		outcome, err = guests.Try(ctx, recipe, Linger(r.Title, guests))
	}
	for i, p := range r.Programs {
		if last[i] == nil {
			last[i] = traceProgram(p, &exec.Result{}, nil)
		}
	}
	trace.Calls = slices.Concat(last...)
	if outcome.Report != nil {
		trace.Title = outcome.Report.Title
		trace.dropReporting(outcome.Report.Frames)
	}
	return trace, err
}

// reporting matches the first functions with coverage that a detector's report goes through.
var reporting = regexp.MustCompile(`^_*(?:v?printk|report_bug|warn|oops_|panic|die$|dump_stack|handle_bug|ubsan_)`)

// dropReporting ends the call that crashed where the kernel has begun to say so.
func (t *Trace) dropReporting(stack []string) {
	for i := range t.Calls {
		c := &t.Calls[i]
		from := 0
		for n, function := range c.Functions {
			if slices.Contains(stack[:min(len(stack), 1)], function) {
				from = n
			}
		}
		if end := slices.IndexFunc(c.Functions[from:], reporting.MatchString); c.State == "crashed" && end > 0 {
			c.Functions = c.Functions[:from+end]
		}
	}
}

var (
	assignment = regexp.MustCompile(`^(r\d+) = `)
	address    = regexp.MustCompile(`&(?:\(0x[0-9a-f]+\)|AUTO)=`)
	// As strace does, the trace gives only the start of an image or a long buffer.
	longBytes = regexp.MustCompile(`("[$\w+/=]{64})[\w+/=]+"`)
	variable  = regexp.MustCompile(`[(\[{ ]r\d+\b`)
)

func traceProgram(p *prog.Prog, result *exec.Result, symbols *kernel.Symbols) (calls []TracedCall) {
	outcomes := result.Calls
	if result.Status == exec.Lost {
		outcomes = result.Begun
	}
	values := map[string]string{}
	for i, line := range strings.Split(p.NamedText(), "\n")[:len(p.Calls)] {
		var got exec.CallResult
		if i < len(outcomes) {
			got = outcomes[i]
		}
		text := variable.ReplaceAllStringFunc(assignment.ReplaceAllString(line, ""), func(use string) string {
			return use[:1] + cmp.Or(values[use[1:]], use[1:])
		})
		text = longBytes.ReplaceAllString(address.ReplaceAllString(text, ""), `$1"...`)
		c := TracedCall{
			Name: p.Calls[i].Meta.Name, Text: text, State: stateOf(got, result.Status),
			FaultInjected: got.FaultInjected, Functions: functionsOf(got.Trace, symbols),
		}
		if got.Finished && got.Errno != 0 {
			c.Result = new(int64(-1))
			c.Errno = got.Errno
			c.Error = fmt.Sprintf("%s (%v)", errnoName(got.Errno), unix.Errno(got.Errno))
		} else if got.Finished {
			c.Result = new(got.Returned)
		}
		if name := assignment.FindStringSubmatch(line); name != nil && c.Result != nil {
			values[name[1]] = fmt.Sprint(*c.Result)
		}
		calls = append(calls, c)
	}
	return calls
}

func stateOf(call exec.CallResult, status exec.Status) string {
	switch {
	case call.Finished:
		return "returned"
	case !call.Started:
		return "not made"
	case status == exec.Lost && !call.Blocked:
		return "crashed"
	}
	return "blocked"
}

func functionsOf(trace []uint64, symbols *kernel.Symbols) []string {
	functions, seen := []string{}, map[string]bool{"": true}
	for i := 0; symbols != nil && i < len(trace); i++ {
		if name := symbols.FunctionAt(trace[i]); !seen[name] {
			seen[name] = true
			functions = append(functions, name)
		}
	}
	return functions
}
