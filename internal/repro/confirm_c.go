package repro

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// ErrNoC marks an error of Guests.TryC that concerns only the C form.
var ErrNoC = errors.New("the C form cannot be tried")

// confirmC keeps the plainest C form that gives the crash.
func (s *search) confirmC() {
	s.stage = "confirming the C form"
	r := &s.result
	r.CProblem = "no C form gave the crash"
	repeat := r.Rounds > 1
	forms := slices.CompactFunc([]COptions{
		{Repeat: repeat},
		{Repeat: repeat, Sandbox: true},
		{Repeat: repeat, Sandbox: true, Threaded: true},
		{Repeat: true, Sandbox: true, Threaded: true},
	}, func(a, b COptions) bool { return reflect.DeepEqual(a, b) })
	if IsHang(s.Title) {
		// Each miss takes minutes.
		forms = []COptions{forms[0], forms[len(forms)-1]}
	}
	linger := Linger(s.Title, s.guests)
	for _, options := range forms {
		what := fmt.Sprintf("sandbox %t, threaded %t, repeated %t", options.Sandbox, options.Threaded, options.Repeat)
		options.User = r.Sandbox
		options.Modules = r.Setup.Modules()
		source, err := C(s.Title, r.Recipe, options)
		if err != nil {
			r.CProblem = err.Error()
			return
		}
		_, same := s.trial(what, func() (Outcome, error) {
			return s.guests.TryC(s.ctx, source, linger)
		})
		if errors.Is(s.err, ErrNoC) {
			r.CProblem = s.err.Error()
			s.err = nil
			return
		}
		if same {
			r.C = source
			r.CProblem = ""
			return
		}
	}
}
