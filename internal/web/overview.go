package web

import (
	"errors"
	"net/http"

	"longtail/internal/campaign"
)

func (s *Server) overview(_ *http.Request, status *campaign.Status) (page, error) {
	history, historyErr := s.view.History()
	crashes, err := s.crashRows(status)
	var blocks, programs, speed []point
	for i, now := range history {
		blocks = append(blocks, point{now.Seconds, float64(now.Coverage)})
		programs = append(programs, point{now.Seconds, float64(now.Corpus)})
		// A rate over less than a few seconds jumps about.
		if then := history[max(i-2, 0)]; now.Seconds > then.Seconds+1 {
			speed = append(speed,
				point{now.Seconds, max(float64(now.Execs-then.Execs), 0) / (now.Seconds - then.Seconds)})
		}
	}
	const crashesShown = 5
	return page{template: "overview", Title: "Overview", Data: map[string]any{
		"Charts": []chart{
			newChart("Blocks reached", blocks), newChart("Executions a second, at the time", speed),
			newChart("Programs kept", programs),
		},
		"Crashes": crashes[:min(len(crashes), crashesShown)],
	}}, errors.Join(err, historyErr)
}
