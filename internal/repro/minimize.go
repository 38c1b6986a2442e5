package repro

import (
	"slices"

	"longtail/internal/prog"
)

// minimize drops programs, then calls, then values, then options.
func (s *search) minimize() {
	s.stage = "bisecting the history"
	s.dropPrograms()
	s.stage = "minimising calls"
	s.eachProgram(s.dropCalls)
	if r := s.result; len(r.Programs) > 1 && len(r.calls()) <= prog.MaxCalls {
		joined := &prog.Prog{Target: r.Programs[0].Target}
		for _, p := range r.Programs {
			joined.Calls = append(joined.Calls, p.Clone().Calls...)
		}
		if s.improve(Recipe{Programs: []*prog.Prog{joined}, Rounds: r.Rounds, Parallel: r.Parallel}) {
			s.eachProgram(s.dropCalls)
		}
	}
	s.stage = "minimising arguments"
	s.eachProgram(func(p *prog.Prog, test prog.Test) { prog.Simplify(p, -1, test) })
	s.stage = "minimising options"
	s.eachProgram(dropProps)
	if r := s.result; r.Parallel {
		s.improve(Recipe{Programs: r.Programs, Rounds: r.Rounds})
	}
	if brief := briefly(s.result.Programs...); s.result.Rounds > brief.Rounds && !s.result.Parallel {
		s.improve(brief)
	}
}

// dropPrograms removes ever shorter runs of programs.
func (s *search) dropPrograms() {
	for size := len(s.result.Programs) / 2; size > 0; size /= 2 {
		for start := 0; start < len(s.result.Programs); {
			r := s.result.Recipe
			r.Programs = slices.Delete(slices.Clone(r.Programs), start, min(start+size, len(r.Programs)))
			if len(r.Programs) == 0 || !s.improve(r) {
				start += size
			}
		}
	}
}

// eachProgram gives shrink a test that keeps the smaller program whenever the crash stays.
func (s *search) eachProgram(shrink func(*prog.Prog, prog.Test)) {
	for i, p := range slices.Backward(s.result.Programs) {
		failed := map[string]bool{}
		shrink(p, func(smaller *prog.Prog, _ int) bool {
			r, text := s.result.Recipe, smaller.Text()
			r.Programs = slices.Clone(r.Programs)
			r.Programs[i] = smaller
			failed[text] = failed[text] || !s.improve(r)
			return !failed[text]
		})
	}
}

// dropCalls starts from the call that crashed, which with its makers often settles it in one trial.
// It ends only when no single call can go.
func (s *search) dropCalls(p *prog.Prog, test prog.Test) {
	if s.result.Outcome.Culprit == p {
		p, _ = prog.Minimize(p, s.result.Outcome.Call, test)
	}
	for before := 0; before != len(p.Calls); p, _ = prog.Minimize(p, -1, test) {
		before = len(p.Calls)
	}
}

func dropProps(p *prog.Prog, test prog.Test) {
	for i := range p.Calls {
		for _, drop := range []func(*prog.Props){
			func(props *prog.Props) { props.Rerun = 0 }, func(props *prog.Props) { props.Async = false },
			func(props *prog.Props) { props.FailNth = 0 },
		} {
			plainer := p.Clone()
			drop(&plainer.Calls[i].Props)
			if plainer.Calls[i].Props != p.Calls[i].Props && test(plainer, -1) {
				p = plainer
			}
		}
	}
}
