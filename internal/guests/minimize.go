package guests

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"slices"

	"longtail/internal/cover"
	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Property says what a run has shown, as a set of marks. Result is nil if the run crashed.
type Property func(p *prog.Prog, result *exec.Result, report *crash.Report) []uint32

// Coverage is a program's edges, but for those that are known.
func Coverage(known []uint32) Property {
	slices.Sort(known)
	return func(_ *prog.Prog, result *exec.Result, _ *crash.Report) (edges []uint32) {
		for i := 0; result != nil && i < len(result.Calls); i++ {
			edges = slices.Concat(edges, result.Calls[i].Edges)
			if len(result.Calls[i].Edges) == 0 {
				edges = append(edges, cover.Edges(result.Calls[i].Trace)...)
			}
		}
		return slices.DeleteFunc(edges, func(edge uint32) bool {
			_, isKnown := slices.BinarySearch(known, edge)
			return isKnown
		})
	}
}

// Success is that a call returns without an error.
func Success(call *prog.Syscall) Property {
	return func(p *prog.Prog, result *exec.Result, _ *crash.Report) []uint32 {
		for i := 0; result != nil && i < len(result.Calls); i++ {
			if p.Calls[i].Meta == call && result.Calls[i].Succeeded() {
				return []uint32{0}
			}
		}
		return nil
	}
}

// Crash is the title of a crash.
func Crash(_ *prog.Prog, _ *exec.Result, report *crash.Report) []uint32 {
	if report == nil {
		return nil
	}
	return []uint32{crc32.ChecksumIEEE([]byte(report.Title))}
}

// Marks that come and go, such as an allocator's slow path, must not pin the calls that happened on them.
const steadyRuns = 4

// ErrNoProperty is the answer for a program that does not have the property to begin with.
var ErrNoProperty = errors.New(
	"the program does not show that in every run, so there is nothing to keep; try it with 'longtail run'")

// Minimize returns a smaller program with the marks that show in each of a few runs.
func Minimize(p *prog.Prog, observe func(*prog.Prog) ([]uint32, error)) (*prog.Prog, error) {
	wanted, err := observe(p)
	wanted = slices.Compact(slices.Sorted(slices.Values(wanted)))
	// shows returns those of the wanted marks that one more run has.
	shows := func(p *prog.Prog) []uint32 {
		var marks []uint32
		if err == nil {
			marks, err = observe(p)
		}
		return cover.Intersect(wanted, marks)
	}
	for i := 1; i < steadyRuns && len(wanted) > 0; i++ {
		wanted = shows(p)
	}
	if len(wanted) == 0 {
		return p, cmp.Or(err, ErrNoProperty)
	}
	test := func(smaller *prog.Prog, _ int) bool { return len(shows(smaller)) == len(wanted) }
	p, _ = prog.Minimize(p, -1, test)
	p = prog.Simplify(p, -1, test)
	return p, err
}

// Minimize returns the smallest program that it can find with the same property.
func (r *Runner) Minimize(ctx context.Context, p *prog.Prog, property Property) (*prog.Prog, error) {
	return Minimize(p, func(p *prog.Prog) (marks []uint32, err error) {
		request := exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: true}
		report, err := r.Run(ctx, request, func(result *exec.Result) { marks = property(p, result, nil) })
		if report != nil {
			marks = property(p, nil, report)
		}
		return marks, err
	})
}
