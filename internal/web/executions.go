package web

import (
	"cmp"
	"net/http"
	"slices"

	"longtail/internal/campaign"
	"longtail/internal/fuzz/stats"
	"longtail/internal/fuzz/strategy"
)

const triageName = "triage and seeds"

// stageWork explains the rows that are not in strategy.All.
var stageWork = map[string]string{
	triageName:   "runs a program with new coverage again and makes it small; runs seeds and imported programs",
	"plan":       "builds programs for the calls that have never succeeded",
	"parallel":   "races stored calls in a guest with two CPUs",
	"survey":     "tries every call, to see which lead towards the code in focus",
	"vary":       "repeats a call that reached the code in focus, with other arguments",
	"interleave": "repeats such a call between other calls on its resources",
}

func explain(name string) string {
	if i := slices.IndexFunc(strategy.All, func(kind strategy.Kind) bool { return kind.Name == name }); i >= 0 {
		return strategy.All[i].About
	}
	return stageWork[name]
}

// timeRow is a part of some time. The shares of a table add up to 1.
type timeRow struct {
	Name, About string
	stats.Strategy
	Share float64
	// Triage and Programs are for an area.
	Triage   float64
	Programs int
}

func withShares(rows []timeRow) []timeRow {
	total := 1e-9
	for _, row := range rows {
		total += row.Seconds
	}
	for i := range rows {
		rows[i].Share = rows[i].Seconds / total
	}
	slices.SortFunc(rows, func(a, b timeRow) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Name, b.Name))
	})
	return rows
}

func (s *Server) executions(_ *http.Request, status *campaign.Status) (page, error) {
	var activities, strategies, areas []timeRow
	var all float64
	for _, a := range campaign.Activities {
		if seconds := status.GuestSeconds[a.Key]; seconds > 0 {
			work := stats.Strategy{Seconds: seconds}
			activities = append(activities, timeRow{Name: a.Label, About: a.About, Strategy: work})
			all += seconds
		}
	}
	triage := stats.Strategy{Execs: status.RunExecs}
	for _, a := range status.Areas {
		triage.Seconds += a.TriageSeconds
		work := stats.Strategy{Execs: a.Execs, Blocks: a.Blocks, Seconds: a.Seconds + a.TriageSeconds}
		areas = append(areas, timeRow{Name: a.Name, Strategy: work, Triage: a.TriageSeconds, Programs: a.Programs})
	}
	for name, work := range status.Strategies {
		triage.Execs -= work.Execs
		if work.Execs > 0 {
			strategies = append(strategies, timeRow{Name: name, About: explain(name), Strategy: work})
		}
	}
	if triage.Execs > 0 {
		strategies = append(strategies, timeRow{Name: triageName, About: explain(triageName), Strategy: triage})
	}
	return page{template: "executions", Title: "Where the time goes", Data: map[string]any{
		"Seconds": all, "Activities": withShares(activities), "Strategies": withShares(strategies),
		"Areas": withShares(areas),
	}}, nil
}
