package repro

import "longtail/internal/crash"

// tryUnprivileged finds the least power with which the reproducer works.
func (s *search) tryUnprivileged() {
	s.stage = "trying without privileges"
	r := &s.result
	r.Unprivileged = crash.ShownBy(r.Sandbox)
	if s.TryIn == nil {
		return
	}
	for _, sandbox := range []string{"setuid", "namespace"} {
		if sandbox == r.Sandbox {
			return
		}
		// A reproducer gets a run more for each that it has missed.
		for range 1 + r.Runs - r.Crashed {
			if _, same := s.trial(sandbox, func() (Outcome, error) {
				return s.TryIn(s.ctx, sandbox, r.Recipe, s.linger)
			}); same {
				r.Unprivileged = crash.ShownBy(sandbox)
				return
			}
		}
	}
	r.Unprivileged = crash.OnlyByRoot
}
