package web

import (
	"net/http"
	"time"

	"longtail/internal/campaign"
)

// state is what each page's header says of the run.
type state struct {
	Word, Tone, Detail string
	// IsFinal is set if it stays true once the server has gone.
	IsFinal bool
}

func at(t time.Time) string { return "at " + t.UTC().Format(time.DateTime) + " UTC" }

func (s *Server) stateOf(status *campaign.Status) state {
	isStarting := s.run != nil && s.run.Fuzzer() == nil
	switch isClosing := s.closing.Err() != nil; {
	case isStarting && isClosing:
		return state{"ended", "bad", at(time.Now()) + ", before fuzzing began; its terminal says why", true}
	case isStarting:
		return state{Word: "starting"}
	case status == nil:
		return state{Word: "unknown"}
	case status.End != nil && status.End.Failed:
		return state{"failed", "bad", at(status.End.Time) + ": " + status.End.Reason, true}
	case status.End != nil:
		return state{"finished", "", at(status.End.Time) + ": " + status.End.Reason, true}
	case !status.Running:
		return state{Word: "not running", IsFinal: true}
	case isClosing:
		return state{"dashboard closed", "", at(time.Now()) + ", while the run went on", true}
	case status.Paused:
		return state{Word: "paused: the disk is full", Tone: "bad"}
	}
	return state{Word: "running", Tone: "good"}
}

// header gives the state alone. With ?wait it does so when the server closes: a tab in the background
// asks too seldom to see the end by itself.
func (s *Server) header(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Has("wait") {
		select {
		case <-s.closing.Done():
		case <-r.Context().Done():
			return
		}
	}
	status, _ := s.view.Status()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_ = templates["error"].ExecuteTemplate(w, "state", s.framed(page{}, status))
}
