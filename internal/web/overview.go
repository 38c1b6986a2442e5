package web

import (
	"cmp"
	"errors"
	"net/http"
	"slices"

	"longtail/internal/campaign"
	"longtail/internal/fuzz/stats"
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
			newChart("Blocks reached", blocks), newChart("Executions a second", speed),
			newChart("Programs kept", programs),
		},
		"Crashes": crashes[:min(len(crashes), crashesShown)],
	}}, errors.Join(err, historyErr)
}

type strategyRow struct {
	Name string
	stats.Strategy
}

func (s *Server) executions(_ *http.Request, status *campaign.Status) (page, error) {
	var strategies []strategyRow
	triage := strategyRow{"triage and seeds", stats.Strategy{Execs: status.RunExecs}}
	var total float64
	for _, a := range status.Areas {
		triage.Seconds, total = triage.Seconds+a.TriageSeconds, total+a.Seconds+a.TriageSeconds
	}
	for name, stats := range status.Strategies {
		triage.Execs -= stats.Execs
		if stats.Execs > 0 {
			strategies = append(strategies, strategyRow{name, stats})
		}
	}
	if triage.Execs > 0 {
		strategies = append(strategies, triage)
	}
	slices.SortFunc(strategies, func(a, b strategyRow) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return page{
		template: "executions", Title: "Where executions go",
		Data: map[string]any{"Strategies": strategies, "Seconds": total},
	}, nil
}
