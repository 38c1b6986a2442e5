package web

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"

	"longtail/internal/campaign"
	"longtail/internal/crash"
	"longtail/internal/repro/queue"
)

type crashRow struct {
	crash.Crash
	// Progress words the state of its reproducer.
	Progress string
	Files    []string
}

// crashRows returns the newest first.
func (s *Server) crashRows(status *campaign.Status) (rows []crashRow, err error) {
	crashes, err := s.view.Crashes.List()
	// Without the queue, only the failed attempts are unknown.
	waiting, _ := s.view.Queue.Read()
	for _, c := range slices.Backward(crashes) {
		row := crashRow{Crash: c, Progress: "not tried yet"}
		entries, _ := os.ReadDir(c.Dir)
		for _, entry := range entries {
			if entry.Type().IsRegular() && entry.Name()[0] != '.' {
				row.Files = append(row.Files, entry.Name())
			}
		}
		if i := slices.IndexFunc(waiting.Entries, func(e queue.Entry) bool {
			return e.Signature == c.ID && e.Attempts > 0
		}); i >= 0 {
			row.Progress = fmt.Sprintf("none after attempt %d", waiting.Entries[i].Attempts)
		}
		for _, p := range status.Reproducing {
			if p.Title == c.Title {
				row.Progress = fmt.Sprintf("%s: trial %d, %d calls", p.Stage, p.Trials, p.Calls)
			}
		}
		if c.Reproduced && slices.Contains(row.Files, crash.ReproCFile) {
			row.Progress = "C and program"
		} else if c.Reproduced {
			row.Progress = "program"
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (s *Server) crashes(_ *http.Request, status *campaign.Status) (page, error) {
	rows, err := s.crashRows(status)
	losses, lossErr := s.view.Losses.List()
	return page{
		template: "crashes", Title: "Crashes", Data: map[string]any{"Crashes": rows, "Losses": losses},
	}, errors.Join(err, lossErr)
}

// findCrash goes by the listing, so that neither a name nor a link can lead out of the crashes' directory.
func (s *Server) findCrash(r *http.Request, status *campaign.Status) (crashRow, error) {
	rows, err := s.crashRows(status)
	if i := slices.IndexFunc(rows, func(row crashRow) bool { return row.ID == r.PathValue("id") }); i >= 0 {
		return rows[i], nil
	}
	return crashRow{}, errors.Join(err, notFound("the workdir has no such crash"))
}

func (s *Server) crash(r *http.Request, status *campaign.Status) (page, error) {
	row, err := s.findCrash(r, status)
	if err != nil {
		return page{}, err
	}
	return page{template: "crash", Title: row.Title, Data: map[string]any{
		"Crash": row, "Report": linkFrames(row.Read("report0")), "Reproducer": row.ReproducerFile(crash.ReproFile),
		"HasC": row.Reproduced && slices.Contains(row.Files, crash.ReproCFile),
	}}, nil
}

// span is a piece of text, which may be a link.
type span struct{ Text, Link string }

var sourcePlace = regexp.MustCompile(`[\w./+-]+` + sourceSuffix + `:\d{1,9}`)

// linkFrames cuts a report at each FILE:LINE.
func linkFrames(report string) (spans []span) {
	done := 0
	for _, at := range sourcePlace.FindAllStringIndex(report, -1) {
		place := report[at[0]:at[1]]
		// The kernel's own words name a file by the path that it was compiled with, which Find can take.
		link := "/coverage/?q=" + url.QueryEscape(place)
		spans = append(spans, span{Text: report[done:at[0]]}, span{place, link})
		done = at[1]
	}
	return append(spans, span{Text: report[done:]})
}

func (s *Server) crashFile(w http.ResponseWriter, r *http.Request) {
	row, err := s.findCrash(r, &campaign.Status{})
	switch name := r.PathValue("name"); {
	case err == nil && name == "mail.txt":
		download(w, name, row.Mail())
	case err == nil && name == "repro.c" && slices.Contains(row.Files, crash.ReproCFile):
		download(w, name, row.Read(crash.ReproCFile))
	case err == nil && slices.Contains(row.Files, name):
		download(w, name, row.Read(name))
	default:
		http.NotFound(w, r)
	}
}
