package web

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/corpus"
)

const (
	programsPerPage = 25
	// A program with an image in it can take megabytes.
	programBytesShown = 3000
)

type programRow struct {
	corpus.Program
	Cut bool
}

func programRows(programs []corpus.Program) (rows []programRow) {
	for _, p := range programs {
		row := programRow{p, len(p.Text) > programBytesShown}
		row.Text = p.Text[:min(len(p.Text), programBytesShown)]
		rows = append(rows, row)
	}
	return rows
}

func (s *Server) corpus(r *http.Request, _ *campaign.Status) (page, error) {
	before, absent := strconv.ParseInt(r.FormValue("before"), 10, 64)
	if absent != nil {
		before = math.MaxInt64
	}
	const maxWords = 16
	words := strings.Fields(r.FormValue("q"))
	programs, err := s.view.Store.Search(words[:min(len(words), maxWords)], before, programsPerPage+1)
	older := ""
	if len(programs) > programsPerPage {
		programs = programs[:programsPerPage]
		older = withQuery(r, "before", programs[programsPerPage-1].ID)
	}
	return page{
		template: "corpus", Title: "Corpus",
		Data: map[string]any{"Query": r.FormValue("q"), "Programs": programRows(programs), "Older": older},
	}, err
}

func (s *Server) program(w http.ResponseWriter, r *http.Request) {
	if p, _ := s.view.Store.Program(r.PathValue("hash")); p != nil {
		download(w, p.Hash+".prog", p.Text)
	} else {
		http.NotFound(w, r)
	}
}
