package fuzz

import (
	"cmp"
	"slices"
	"time"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// An edge that fails triage may belong to another program, so it can be found again a few times.
const maxStrikes = 3

// rerun is what one more run shows of some findings.
type rerun struct {
	// kept holds, for each finding, those of its edges that showed again.
	kept      [][]uint32
	succeeded []bool
	elapsed   time.Duration
	// extra holds, for each finding, the edges of its call that nothing had shown before.
	extra [][]uint32
	// Only a fresh run, which has one finding, gives the blocks that lack witnesses, and the edges and levels of its call.
	blocks, edges []uint32
	levels        cover.Levels
}

// triage is the follow-up of one program's findings, and the guest time that it has taken.
type triage struct {
	*Fuzzer
	queue *exec.Queue
	spent time.Duration
	// received is set for a program from the fleet.
	received bool
	// faulted is set if the findings come from a run with an injected fault, which the reruns lack.
	faulted bool
}

func (f *triage) rerun(p *prog.Prog, found []finding, fresh bool) rerun {
	blank := rerun{kept: make([][]uint32, len(found)), succeeded: make([]bool, len(found)), extra: make([][]uint32, len(found))}
	again, err := exec.Do(f.ctx, f.queue, exec.Request{Prog: p, Collect: exec.CollectCoverage, Fresh: fresh}, func(result *exec.Result) rerun {
		again := rerun{elapsed: result.Elapsed}
		// An executor that makes edges sends blocks only for these runs.
		for _, call := range result.Calls {
			f.blocks.AddBlocks(call.Trace)
		}
		for _, each := range found {
			again.kept = append(again.kept, f.shownAgain(each, p, result))
			again.succeeded = append(again.succeeded, each.call < len(result.Calls) && result.Calls[each.call].Succeeded())
			var extra []uint32
			if each.call < len(result.Calls) && each.errno == result.Calls[each.call].Errno && each.plain {
				extra = slices.DeleteFunc(f.edgesOf(p, result, each.call), f.edges.Has)
			}
			again.extra = append(again.extra, extra)
		}
		if call := found[0].call; fresh && call < len(result.Calls) {
			if again.blocks, again.edges = f.witnesses.wanted(result), f.edgesOf(p, result, call); found[0].aimed {
				again.levels = f.focus.Nearness.Reached(result.Calls[call].Trace)
			}
		}
		return again
	})
	if err != nil {
		return blank
	}
	f.spent += again.elapsed
	return again
}

// run keeps the findings that hold up, each in a program of its own, and counts their edges.
// A program that is stored already, as text, stays as it is.
func (f *triage) run(p *prog.Prog, found []finding, stored string) (edges int) {
	// A kernel takes other paths on a cold cache or after a preemption, so one run proves nothing.
	last := f.rerun(p, found, false)
	for i, each := range found {
		if f.narrow(&each, last.kept[i]); len(each.edges) == 0 {
			continue
		}
		// What only the second run shows needs a warm kernel, so no program can stand alone for it.
		f.edges.AddEdges(last.extra[i])
		small, cost := p, last.elapsed
		if limit := f.spent + f.timeToMinimise(); stored == "" {
			small, each.call = prog.Minimize(p, each.call, func(smaller *prog.Prog, call int) bool {
				if f.spent > limit {
					return false
				}
				again := f.rerun(smaller, []finding{{call: call, edges: each.edges}}, false)
				// A call that succeeds is the better start for mutation.
				same := len(again.kept[0]) == len(each.edges) && (again.succeeded[0] || !last.succeeded[i])
				if same {
					cost = again.elapsed
				}
				return same
			})
		}
		// A worker that is reused could hide a need for what an earlier program left.
		fresh := f.rerun(small, []finding{each}, true)
		if f.narrow(&each, fresh.kept[0]); len(each.edges) > 0 {
			signal := corpus.Signal{Call: each.call, Edges: each.edges, Cost: cost}
			if each.aimed {
				signal = f.keepNear(small, signal, fresh.levels)
			}
			if edges += len(each.edges); len(signal.Edges) > 0 {
				record := corpus.Record{Text: cmp.Or(stored, small.Text()), Signals: []corpus.Signal{signal}, Blocks: fresh.blocks, Received: f.received}
				subsumed := f.confirmed(small, each.call, f.subsumedBy(small, record.Text, each.call, cost, fresh.edges))
				f.keep(keeper{Record: record, p: small, succeeded: fresh.succeeded[0], subsumed: subsumed})
			}
		}
	}
	return edges
}

// narrow leaves a finding with the edges that showed again.
func (f *triage) narrow(found *finding, kept []uint32) {
	flaky := slices.DeleteFunc(found.edges, func(edge uint32) bool {
		_, ok := slices.BinarySearch(kept, edge)
		return ok
	})
	if f.faulted {
		f.putBack(finding{edges: flaky, aimed: found.aimed})
	} else {
		f.forgive(f.seen(*found), flaky)
	}
	found.edges = kept
}

// forgive lets edges that no program is kept for be found again.
func (f *Fuzzer) forgive(seen *cover.Set, edges []uint32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, edge := range edges {
		if f.strikes[edge] < maxStrikes-1 {
			f.strikes[edge]++
			seen.Remove(edge)
		}
	}
}

// keepNear gives a program to its goals, and returns the part of its signal that the corpus lacks.
func (f *Fuzzer) keepNear(p *prog.Prog, signal corpus.Signal, levels cover.Levels) corpus.Signal {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.admitNear(p, signal, levels)
	signal.Edges = f.edges.AddEdges(signal.Edges)
	return signal
}
