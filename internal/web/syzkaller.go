package web

import (
	"fmt"
	"io"
	"net/http"

	"longtail/internal/campaign"
	"longtail/internal/kernel"
	"longtail/internal/seed"
)

// These routes have the shapes of syz-manager's, so that its outside generators work unchanged.

type syscallRow struct {
	Name                           string
	ID, Inputs, Total, Cover       int
	CoverOverflows, CompsOverflows int
}

func (s *Server) syscalls(w http.ResponseWriter, _ *http.Request) {
	stats, rows := s.run.Fuzzer().Calls(), []syscallRow{}
	for _, call := range s.run.Calls().Enabled {
		c := stats[call.Name]
		rows = append(rows,
			syscallRow{Name: call.Name, ID: call.ID, Inputs: c.Inputs, Total: c.Programs, Cover: c.Coverage})
	}
	writeJSON(w, map[string]any{"Calls": rows})
}

type programCoverage struct {
	Program string          `json:"program"`
	Files   []*fileCoverage `json:"coverage"`
}

type fileCoverage struct {
	Path      string              `json:"file_path"`
	Functions []*functionCoverage `json:"functions"`
}

type functionCoverage struct {
	Name   string  `json:"func_name"`
	Blocks []block `json:"blocks"`
}

type block struct {
	Hits       int `json:"hit_count"`
	FromLine   int `json:"from_line"`
	FromColumn int `json:"from_column"`
	ToLine     int `json:"to_line"`
	ToColumn   int `json:"to_column"`
}

func (s *Server) coverProgs(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("jsonl") != "1" {
		http.Error(w, "add ?jsonl=1, which is the only form", http.StatusBadRequest)
		return
	}
	lines := jsonLines(w)
	if s.run.EachCovered(r.Context(), func(c campaign.Covered) error {
		return lines.Encode(programCoverage{c.Text, byFile(c.Places)})
	}) != nil {
		// Only a broken connection can now tell the client that the list is not whole.
		panic(http.ErrAbortHandler)
	}
}

// byFile groups sorted places.
func byFile(places []kernel.Place) []*fileCoverage {
	files := []*fileCoverage{}
	for i, place := range places {
		if i == 0 || place.File != places[i-1].File {
			files = append(files, &fileCoverage{Path: place.File})
		}
		file := files[len(files)-1]
		if len(file.Functions) == 0 || place.Function != places[i-1].Function {
			file.Functions = append(file.Functions, &functionCoverage{Name: place.Function})
		}
		function := file.Functions[len(file.Functions)-1]
		function.Blocks = append(function.Blocks,
			block{Hits: 1, FromLine: place.Line, ToLine: place.Line, ToColumn: -1})
	}
	return files
}

// formRoom is for a multipart form's own headers.
const formRoom = 64 << 10

// addCandidate answers once the seed is known to be valid, and runs it after that.
func (s *Server) addCandidate(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, seed.MaxSize+formRoom)
	file, _, err := r.FormFile("file")
	if err != nil {
		refuse(w, fmt.Errorf("the seed goes in the field \"file\" of a multipart form: %w", err))
		return
	}
	defer file.Close()
	text, err := io.ReadAll(file)
	if err == nil {
		_, err = s.run.Seeds().ReadSeed(string(text))
	}
	if err != nil {
		refuse(w, err)
		return
	}
	s.slots <- struct{}{}
	s.work.Go(func() {
		// Its verdict is saved, unless the run ends first.
		_, _ = s.run.Seeds().Submit("addcandidate", string(text))
		<-s.slots
	})
}
