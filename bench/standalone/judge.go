package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// loss is those of one call's edges that are missing for one cause.
type loss struct {
	cause, call, hash string
	edges             int
	// where names their functions.
	where string
}

// judge checks programs in the guests of one runner.
type judge struct {
	runner  *guests.Runner
	target  *prog.Target
	symbols *kernel.Symbols

	programs, edges int
	losses          []loss
}

// trials are run in turn while any edge is missing. The first that shows an edge tells why the first of all did not.
var trials = []struct {
	newGuest bool
	cause    string
}{
	{true, ""},
	{true, "timing: it shows in another new guest"},
	{false, "a warm kernel: it shows in a guest's second run"},
	{false, "a warm kernel: it shows in a guest's third run"},
}

const unexplained = "what other programs did: it shows in none of four runs"

func (j *judge) check(ctx context.Context, record corpus.Record) error {
	p, err := j.target.Parse(record.Text, prog.Lenient)
	if err != nil {
		return err
	}
	missing := map[int][]uint32{}
	for _, signal := range record.Signals {
		if len(signal.Edges) > 0 {
			missing[signal.Call] = append(missing[signal.Call], signal.Edges...)
			j.edges += len(signal.Edges)
		}
	}
	j.programs++
	note := func(cause string, call int, blocks []uint64) {
		if cause != "" && len(blocks) > 0 {
			j.losses = append(j.losses,
				loss{cause, p.Calls[call].Meta.Name, corpus.Hash(record.Text), len(blocks), j.functionsOf(blocks)})
		}
	}
	for i := 0; i < len(trials) && len(missing) > 0; i++ {
		if trials[i].newGuest {
			j.runner.Renew()
		}
		_, err := j.runner.Run(ctx, exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: true},
			func(result *exec.Result) {
				for call := range result.Calls {
					note(trials[i].cause, call, takeShown(missing, call, result.Calls[call].Trace))
				}
			})
		if err != nil {
			return err
		}
	}
	// An edge is its block's address with other low bits, which places it only within a page.
	const textBase = 0xffffffff << 32
	for call, edges := range missing {
		var near []uint64
		for _, edge := range edges {
			near = append(near, textBase|uint64(edge))
		}
		note(unexplained, call, near)
	}
	return nil
}

// takeShown removes from a call's missing edges those that a trace has, and returns the blocks that they lead to.
func takeShown(missing map[int][]uint32, call int, trace []uint64) (blocks []uint64) {
	edges := cover.Edges(trace)
	missing[call] = slices.DeleteFunc(missing[call], func(edge uint32) bool {
		at := slices.Index(edges, edge)
		if at >= 0 {
			blocks = append(blocks, trace[at])
		}
		return at >= 0
	})
	if len(missing[call]) == 0 {
		delete(missing, call)
	}
	return blocks
}

func (j *judge) functionsOf(blocks []uint64) string {
	const shown = 6
	counts := map[string]int{}
	for _, block := range blocks {
		name, _, _ := strings.Cut(j.symbols.Describe(block), "+")
		counts[name]++
	}
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return counts[b] - counts[a] })
	return strings.Join(names[:min(len(names), shown)], " ")
}
