package aim

import (
	"slices"

	"longtail/internal/corpus"
	"longtail/internal/cover"
	"longtail/internal/exec"
	"longtail/internal/fuzz/feedback"
	"longtail/internal/fuzz/pool"
	"longtail/internal/prog"
)

// Findings implements feedback.Feedback, for programs with no goal in view. What is far from the goals
// counts if nothing is near.
func (s *Stage) Findings(p *prog.Prog, result *exec.Result) []feedback.Finding {
	near := s.nearFindings(p, result)
	if len(near) == 0 {
		return s.env.Signal.Findings(p, result)
	}
	s.env.Signal.NoteBlocks(result)
	return near
}

// Near returns the feedback to which only what is near a goal is new.
func (s *Stage) Near() feedback.Feedback { return onlyNear{s} }

type onlyNear struct{ stage *Stage }

func (n onlyNear) Findings(p *prog.Prog, result *exec.Result) []feedback.Finding {
	n.stage.env.Signal.NoteBlocks(result)
	return n.stage.nearFindings(p, result)
}

func (s *Stage) nearFindings(p *prog.Prog, result *exec.Result) (findings []feedback.Finding) {
	bars, fronts := s.bars()
	for call := range result.Calls {
		found := feedback.Finding{Call: call, Errno: result.Calls[call].Errno, Seen: s.seen}
		var reached cover.Levels
		s.aim.Nearness.EachNear(result.Calls[call].Trace, func(block uint64, edge uint32, levels *cover.Levels) {
			reached.Raise(levels)
			if !levels.AnyReaches(&bars) || !s.seen.Add(edge) {
				return
			}
			found.Edges = append(found.Edges, edge)
			if s.blocks.Add(uint32(block)) && levels.AnyReaches(&fronts) {
				found.Blocks++
			}
		})
		found.Vital = s.noteLevels(p.Calls[call].Meta, reached)
		if len(found.Edges) > 0 {
			slices.Sort(found.Edges)
			findings = append(findings, found)
		}
	}
	return findings
}

// bars returns, for each goal, the least level at which edges count, and that at which blocks do.
func (s *Stage) bars() (edges, blocks cover.Levels) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, g := range s.goals {
		edges[i] = g.bar()
		blocks[i] = min(g.best, cover.Inside)
	}
	return edges, blocks
}

// noteLevels reports whether a call has come nearer to a goal than any program that is kept.
func (s *Stage) noteLevels(call *prog.Syscall, reached cover.Levels) (nearer bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.runs[call.ID]++
	for i, g := range s.goals {
		if g.note(call, reached[i]) {
			s.way = nil
		}
		nearer = nearer || reached[i] > max(g.kept, cover.SameDirectory)
	}
	return nearer
}

// Adopt implements triage.Adopter. It gives a program to each goal that it comes near, and leaves the
// corpus the edges that that lacks.
func (s *Stage) Adopt(seen *feedback.Seen, p *prog.Prog, signal corpus.Signal, trace []uint64) []uint32 {
	if seen != s.seen {
		return signal.Edges
	}
	e := pool.NewEntry(s.env.Target, p.Text(), p.Syscalls(), signal)
	reached := s.aim.Nearness.Reached(trace)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, g := range s.goals {
		area := g.admit(e, reached[i])
		if area == nil {
			continue
		}
		s.mix.Follow(area, e)
		if call := e.Calls[e.Call]; s.env.Generator.Weight(call) > 0 {
			area.AddCall(call)
		}
	}
	return s.env.Signal.Seen.AddEdges(signal.Edges)
}

// Observe implements fuzz.Observer.
func (s *Stage) Observe(_ *prog.Prog, result *exec.Result) { s.noteEntered(result.Trace) }

// NoteFrames counts the functions of a crash's stack as entered. KCOV has not seen those that ran in an
// interrupt or a kernel thread.
func (s *Stage) NoteFrames(frames []string) {
	code, entries := s.aim.Code, map[string][]uint64{}
	for _, symbol := range code.Symbols {
		if symbol.First < symbol.End && slices.Contains(frames, symbol.Name) {
			entries[symbol.Name] = append(entries[symbol.Name], uint64(code.Blocks[symbol.First].Key))
		}
	}
	for _, blocks := range entries {
		// Static functions can share a name.
		if len(blocks) == 1 {
			s.env.Signal.Blocks.AddBlocks(blocks)
			s.noteEntered(blocks)
		}
	}
}

// noteEntered is for blocks that no program can be kept for.
func (s *Stage) noteEntered(trace []uint64) {
	if len(trace) == 0 {
		return
	}
	reached := s.aim.Nearness.Reached(trace)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, g := range s.goals {
		g.entered = g.entered || reached[i] >= cover.Inside
	}
}
