package aim

import (
	"path"
	"strings"

	"longtail/internal/cover"
	"longtail/internal/cover/codemap"
)

// surroundings gives blocks their levels for one goal.
type surroundings struct {
	code   *codemap.Map
	goal   int
	levels map[uint32]*cover.Levels
}

func (s surroundings) raise(block int32, level cover.Level) {
	key := s.code.Blocks[block].Key
	if s.levels[key] == nil {
		s.levels[key] = new(cover.Levels)
	}
	s.levels[key][s.goal] = max(s.levels[key][s.goal], level)
}

func (s surroundings) raiseSymbol(symbol int32, level cover.Level) {
	for block := s.code.Symbols[symbol].First; block < s.code.Symbols[symbol].End; block++ {
		s.raise(block, level)
	}
}

// A function with more callers is a helper that says little of where a program is going.
const fewCallers = 4

func (s surroundings) mark(targets []Target) {
	holders, files, dirs := map[int32]bool{}, map[*codemap.File]bool{}, map[string]bool{}
	for _, t := range targets {
		files[t.File], dirs[path.Dir(t.File.Path)] = true, true
		for _, line := range t.Lines {
			for _, block := range line.Blocks {
				s.raise(block, cover.Inside)
				holder := s.code.Blocks[block].Symbol
				// A symbol of another name is a caller, into which the function has been inlined.
				name, _, _ := strings.Cut(s.code.Symbols[holder].Name, ".")
				holders[holder] = holders[holder] || name == t.Name
			}
		}
		for _, line := range t.Wanted {
			for _, block := range line.Blocks {
				s.raise(block, cover.OnLine)
			}
		}
	}
	for i, symbol := range s.code.Symbols {
		if files[symbol.File] {
			s.raiseSymbol(int32(i), cover.SameFile)
		} else if dirs[path.Dir(symbol.File.Path)] {
			s.raiseSymbol(int32(i), cover.SameDirectory)
		}
	}
	for holder, isOwn := range holders {
		if isOwn {
			s.raiseSymbol(holder, cover.Inside)
		} else {
			s.raiseSymbol(holder, cover.InCaller)
		}
		for _, call := range s.code.Symbols[holder].Calls {
			if isOwn && len(s.code.Symbols[call.Symbol].Callers) <= fewCallers {
				s.raiseSymbol(call.Symbol, cover.SameFile)
			}
		}
	}
	s.markCallers(holders, dirs)
}

// markCallers follows direct calls backwards. A caller in another directory may be a dispatcher that every
// program passes through, so only the block of its call counts.
func (s surroundings) markCallers(callees map[int32]bool, dirs map[string]bool) {
	for _, step := range [][2]cover.Level{
		{cover.AtCall, cover.InCaller}, {cover.SecondCaller, cover.SameFile}, {cover.ThirdCaller, cover.ThirdCaller},
	} {
		callers := map[int32]bool{}
		for callee := range callees {
			for _, call := range s.code.Symbols[callee].Callers {
				s.raise(call.Block, step[0])
				if !callers[call.Symbol] && dirs[path.Dir(s.code.Symbols[call.Symbol].File.Path)] {
					s.raiseSymbol(call.Symbol, step[1])
				}
				callers[call.Symbol] = true
			}
		}
		callees = callers
	}
}
