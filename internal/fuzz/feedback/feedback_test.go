package feedback

import (
	"testing"

	"longtail/internal/exec"
)

func traced(blocks ...uint64) *exec.Result {
	return &exec.Result{Calls: []exec.CallResult{{Started: true, Finished: true, Trace: blocks}}}
}

func TestAFindingThatIsPutBackKeepsItsNewBlocks(t *testing.T) {
	s := NewSignal(exec.Features{Coverage: true})
	first := s.Findings(nil, traced(0x1000, 0x2000))
	if Blocks(first) != 2 || len(s.Findings(nil, traced(0x1000, 0x2000))) > 0 {
		t.Fatal(first)
	}
	first[0].PutBack()
	again := s.Findings(nil, traced(0x1000, 0x2000))
	if len(again) != 1 || again[0].Blocks != 0 || again[0].WithDeferred().Blocks != 1 ||
		again[0].WithDeferred().Blocks != 0 {
		t.Error(again)
	}
}

func TestAFlakyEdgeIsFoundOnlyAFewTimes(t *testing.T) {
	s, times := NewSignal(exec.Features{Coverage: true}), 0
	for range 10 {
		for _, found := range s.Findings(nil, traced(0x1000)) {
			times++
			s.Seen.Flaky(found.Edges)
		}
	}
	if times != 1+Retries {
		t.Error(times)
	}
}
