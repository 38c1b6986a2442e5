package web

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"longtail/internal/campaign"
)

const programsPerPage = 25

func (s *Server) corpus(r *http.Request, _ *campaign.Status) (page, error) {
	before, absent := strconv.ParseInt(r.FormValue("before"), 10, 64)
	if absent != nil {
		before = math.MaxInt64
	}
	const maxWords = 16
	words := strings.Fields(r.FormValue("q"))
	words = words[:min(len(words), maxWords)]
	programs, err := s.view.Store.Search(words, before, programsPerPage+1)
	older, matches := "", len(programs)
	if err == nil && (absent == nil || len(programs) > programsPerPage) {
		matches, err = s.view.Store.Matches(words)
	}
	if len(programs) > programsPerPage {
		programs = programs[:programsPerPage]
		older = withQuery(r, "before", programs[programsPerPage-1].ID)
	}
	return page{
		template: "corpus", Title: "Corpus",
		Data: map[string]any{"Query": r.FormValue("q"), "Programs": programs, "Matches": matches, "Older": older},
	}, err
}

func (s *Server) program(w http.ResponseWriter, r *http.Request) {
	if p, _ := s.view.Store.Program(r.PathValue("hash")); p != nil {
		download(w, p.Hash+".prog", p.Text)
	} else {
		http.NotFound(w, r)
	}
}
