package web

import (
	"cmp"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"longtail/internal/diag"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
)

// answer sends a value, unless there is an error.
func answer(w http.ResponseWriter, value any, err error) {
	if err != nil {
		http.Error(w, diag.Printable(err.Error()), statusOf(err))
	} else {
		writeJSON(w, value)
	}
}

func (s *Server) summary(w http.ResponseWriter, _ *http.Request) {
	if s.run != nil && s.run.Fuzzer() == nil {
		unavailable(w, intake.ErrNotFuzzing)
		return
	}
	status, err := s.view.Status()
	answer(w, status, err)
}

func (s *Server) history(w http.ResponseWriter, _ *http.Request) {
	history, err := s.view.History()
	answer(w, history, err)
}

func (s *Server) listing(w http.ResponseWriter, r *http.Request) {
	if c, selected, err := s.selectCode(r.FormValue("of")); err != nil {
		answer(w, nil, err)
	} else {
		writeJSON(w, c.List(r.FormValue("of"), selected))
	}
}

func (s *Server) rare(w http.ResponseWriter, _ *http.Request) { writeJSON(w, s.run.RareCalls()) }

type submitted struct {
	Name   string `json:"name"`
	Text   string `json:"text"`
	Target string `json:"target"`
}

type judged struct {
	seed.Verdict
	Fixes []string `json:"fixes,omitempty"`
}

func (s *Server) seeds(w http.ResponseWriter, r *http.Request) {
	request, err := readSeeds(w, r)
	if err != nil {
		refuse(w, fmt.Errorf(`the body must be {"seeds": [{"text": PROGRAM}]}: %w`, err))
		return
	}
	verdicts := make([]judged, len(request.seeds))
	var group errgroup.Group
	for i := 0; i < len(verdicts) && r.Context().Err() == nil; i++ {
		s.slots <- struct{}{}
		group.Go(func() (err error) {
			verdicts[i], err = s.judge(request.seeds[i], request.repair)
			<-s.slots
			return err
		})
	}
	if err := group.Wait(); err != nil {
		unavailable(w, err)
		return
	}
	writeJSON(w, map[string]any{"verdicts": verdicts})
}

func (s *Server) judge(given submitted, repair bool) (result judged, err error) {
	source, text := fmt.Sprintf("%.200s", cmp.Or(given.Name, "api")), given.Text
	if repair {
		s.repairing.Lock()
		repaired, err := s.run.Target().RepairFor(text, given.Target)
		s.repairing.Unlock()
		if err != nil {
			return judged{Verdict: seed.Verdict{Source: source, State: seed.Invalid, Reason: err.Error()}}, nil
		}
		text = repaired.Text
		result.Fixes = repaired.Fixes
	}
	result.Verdict, err = s.run.Seeds().Submit(source, text)
	return result, err
}
