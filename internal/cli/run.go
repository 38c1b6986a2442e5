package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"longtail/internal/cover"
	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

func init() { register("", runCommand) }

type runFlags struct {
	guest         guestFlags
	spec          targetSpec
	repeat        int
	cover, strict bool
}

type runResult struct {
	File   string        `json:"file"`
	Status string        `json:"status"`
	Calls  []callOutcome `json:"calls"`
	Error  string        `json:"error,omitempty"`
	Crash  *crash.Report `json:"crash,omitempty"`
}

type callOutcome struct {
	Name string `json:"name"`
	// Errno is notFinished for a call that never returned or was never made.
	Errno int `json:"errno"`
	// Answer names the error of a netlink message or a request of io_uring that was sent without one.
	Answer string `json:"answer,omitempty"`
	// Coverage counts distinct blocks; Blocks lists their addresses under --cover.
	Coverage      int      `json:"coverage"`
	Blocks        []string `json:"blocks,omitempty"`
	Started       bool     `json:"started"`
	Blocked       bool     `json:"blocked"`
	FaultInjected bool     `json:"fault_injected"`
	// Overflowed is set if the call filled KCOV's buffer.
	Overflowed bool `json:"overflowed"`
}

const notFinished = -1

func runCommand(a *app) *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run FILE...",
		Short: "Run programs in a guest, and show each call's errno and coverage",
		Long:  "Run programs in a guest, and show each call's errno and coverage.\nThe exit status is 1 if a program crashes the kernel or cannot be run.",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(cmd *cobra.Command, files []string) error { return a.run(cmd.Context(), f, files) },
	}
	f.guest.addFlags(cmd.Flags())
	f.spec.addFlags(cmd.Flags())
	cmd.Flags().IntVar(&f.repeat, "repeat", 1, "run each program this many times, or until it crashes the kernel")
	cmd.Flags().BoolVar(&f.cover, "cover", false, "list the addresses of the blocks that each call reached")
	cmd.Flags().BoolVar(&f.strict, "strict", false,
		"refuse values that do not fit the descriptions, in place of using defaults")
	return cmd
}

func (a *app) run(ctx context.Context, f runFlags, files []string) error {
	if f.repeat < 1 {
		return diag.Usagef("--repeat must be at least 1")
	}
	if err := f.guest.check(&f.spec); err != nil {
		return err
	}
	target, err := a.loadTarget(f.spec)
	if err != nil {
		return err
	}
	programs := make([]*prog.Prog, len(files))
	for i, file := range files {
		programs[i], err = readProgram(target, file, f.strict)
		if err != nil {
			return err
		}
	}
	runner, err := a.startRunner(ctx, &f.guest)
	if err != nil {
		return err
	}
	defer runner.Close()
	var outcome error
	for i, p := range programs {
		for range f.repeat {
			result := runResult{File: files[i], Status: "crashed", Calls: []callOutcome{}}
			request := exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: true}
			result.Crash, err = runner.Run(ctx, request, func(got *exec.Result) { result.fill(p, got, f.cover) })
			if err == nil {
				err = a.result(result, result.print)
			}
			if err != nil {
				return err
			}
			if result.Crash != nil || result.Error != "" {
				outcome = errReported
				break
			}
		}
	}
	return outcome
}

func (r *runResult) fill(p *prog.Prog, got *exec.Result, listBlocks bool) {
	r.Status = got.Status.String()
	if got.Err != nil {
		r.Error = got.Err.Error()
	}
	for i, call := range got.Calls {
		blocks := cover.Blocks(call.Trace)
		outcome := callOutcome{
			Name: p.Calls[i].Meta.Name, Errno: notFinished, Coverage: len(blocks),
			Started: call.Started, Blocked: call.Blocked, FaultInjected: call.FaultInjected,
			Overflowed: call.Overflowed,
		}
		if call.Finished {
			outcome.Errno = call.Errno
		}
		if call.Rejection != 0 {
			outcome.Answer = exec.ErrnoName(call.Rejection)
		}
		for i := 0; listBlocks && i < len(blocks); i++ {
			outcome.Blocks = append(outcome.Blocks, fmt.Sprintf("%#x", blocks[i]))
		}
		r.Calls = append(r.Calls, outcome)
	}
}

func (r *runResult) print(w io.Writer) {
	fmt.Fprintf(w, "%s: %s\n", r.File, strings.TrimSuffix(r.Status+": "+r.Error, ": "))
	if r.Crash != nil {
		fmt.Fprintf(w, "%s\n\n%s", r.Crash.Title, r.Crash.Text)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, call := range r.Calls {
		fmt.Fprintf(table, "  %s\t%s\t%d blocks\n", call.Name, call.verdict(), call.Coverage)
		for _, block := range call.Blocks {
			fmt.Fprintf(table, "    %s\n", block)
		}
	}
	table.Flush()
}

func (c callOutcome) verdict() string {
	verdict := "ok"
	switch {
	case !c.Started:
		return "not made"
	case c.Errno == notFinished:
		return "never returned"
	case c.Errno != 0:
		verdict = fmt.Sprintf("%s (errno %d)", unix.ErrnoName(syscall.Errno(c.Errno)), c.Errno)
	}
	if c.Answer != "" {
		verdict += ", but from the kernel: " + c.Answer
	}
	if c.Blocked {
		verdict += ", after blocking"
	}
	if c.FaultInjected {
		verdict += ", with a fault"
	}
	if c.Overflowed {
		verdict += ", with KCOV's buffer full"
	}
	return verdict
}
