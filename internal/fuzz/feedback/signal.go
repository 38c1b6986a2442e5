package feedback

import (
	"slices"

	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Signal is the usual feedback: edges between the kernel's blocks or, without KCOV, each call's errnos.
// It is safe for concurrent use.
type Signal struct {
	Seen *Seen
	// Blocks is the coverage that users are told of.
	Blocks *cover.Set

	features exec.Features
}

// NewSignal returns the feedback for an executor, with nothing seen.
func NewSignal(features exec.Features) *Signal {
	return &Signal{Seen: NewSeen(), Blocks: cover.NewSet(), features: features}
}

// Findings implements Feedback.
func (s *Signal) Findings(p *prog.Prog, result *exec.Result) (findings []Finding) {
	for call := range result.Calls {
		found := Finding{Call: call, Errno: result.Calls[call].Errno, Seen: s.Seen}
		if s.features.Edges {
			found.Edges = s.Seen.AddEdges(result.Calls[call].Edges)
			found.Blocks = len(found.Edges)
		} else {
			found.Edges, found.Blocks = s.Seen.AddTrace(s.trace(p, result, call), s.Blocks)
		}
		if len(found.Edges) > 0 {
			slices.Sort(found.Edges)
			findings = append(findings, found)
		}
	}
	return findings
}

// NoteBlocks counts the blocks of all of a result's calls as reached.
func (s *Signal) NoteBlocks(result *exec.Result) {
	for i := range result.Calls {
		s.Blocks.AddBlocks(result.Calls[i].Trace)
	}
}

// IsReportedOnce holds for an executor that leaves out the edges that it has reported before.
func (s *Signal) IsReportedOnce() bool { return s.features.Edges }

// Edges returns all edges of one call.
func (s *Signal) Edges(p *prog.Prog, result *exec.Result, call int) []uint32 {
	if s.features.Edges && call < len(result.Calls) {
		return slices.Clone(result.Calls[call].Edges)
	}
	return cover.Edges(s.trace(p, result, call))
}

// Shown returns those of the sorted edges that one call has.
func (s *Signal) Shown(edges []uint32, p *prog.Prog, result *exec.Result, call int) []uint32 {
	if s.features.Edges && call < len(result.Calls) {
		return cover.Intersect(edges, result.Calls[call].Edges)
	}
	return cover.Keep(edges, s.trace(p, result, call))
}

func (s *Signal) trace(p *prog.Prog, result *exec.Result, call int) []uint64 {
	switch {
	case call >= len(result.Calls):
		return nil
	case s.features.Coverage:
		return result.Calls[call].Trace
	case result.Calls[call].Finished:
		return cover.ErrnoTrace(p.Calls[call].Meta.Name, result.Calls[call].Errno)
	}
	return nil
}
