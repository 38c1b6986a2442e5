package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/campaign"
	"longtail/internal/seed"
	"longtail/internal/seed/intake"
)

const callsPerPage = 100

// seeded sums up the seeds that held one call.
type seeded struct{ Seeds, Succeeded, Gain int }

type callRow struct {
	campaign.CallState
	Seeded seeded
}

type stateCount struct {
	Name, URL string
	Count     int
	Chosen    bool
}

func seedsByCall(verdicts []seed.Verdict) map[string]seeded {
	byCall := map[string]seeded{}
	for _, v := range verdicts {
		for i, call := range v.Calls {
			if slices.ContainsFunc(v.Calls[:i], func(earlier seed.CallOutcome) bool {
				return earlier.Name == call.Name
			}) {
				continue
			}
			sum := byCall[call.Name]
			sum.Seeds++
			sum.Gain += v.Gain
			if v.Succeeded(call.Name) {
				sum.Succeeded++
			}
			byCall[call.Name] = sum
		}
	}
	return byCall
}

// callStates is in the order of the page, which starts with what needs attention.
var callStates = []string{"failing", "untried", "avoided", "succeeded", "disabled"}

func (s *Server) calls(r *http.Request, _ *campaign.Status) (page, error) {
	states, statesErr := campaign.CallStates(s.view.Store)
	verdicts, err := intake.Verdicts(s.view.Store)
	query, wanted, seeds, gains := strings.ToLower(strings.TrimSpace(r.FormValue("q"))), r.FormValue("state"),
		seedsByCall(verdicts), map[string]float64{}
	for _, call := range campaign.Rare([][]campaign.CallState{states}) {
		gains[call.Name] = call.Gain
	}
	var rows []callRow
	counts, planned := map[string]int{}, struct{ Programs, Calls, Blocks int64 }{}
	for _, call := range states {
		planned.Programs += call.Planned
		planned.Blocks += call.PlannedBlocks
		if call.PlanWorked {
			planned.Calls++
		}
		if !strings.Contains(strings.ToLower(call.Name+" "+call.Reason), query) {
			continue
		}
		counts[""]++
		counts[call.State]++
		if wanted == "" || wanted == call.State {
			call.Gain = gains[call.Name]
			rows = append(rows, callRow{call, seeds[call.Name]})
		}
	}
	slices.SortStableFunc(rows, func(a, b callRow) int {
		return cmp.Or(slices.Index(callStates, a.State)-slices.Index(callStates, b.State), cmp.Compare(b.Gain, a.Gain))
	})
	data := map[string]any{"Query": r.FormValue("q"), "State": wanted, "Planned": planned, "Seeds": len(verdicts)}
	from, _ := strconv.Atoi(r.FormValue("from"))
	from = min(max(from, 0), len(rows))
	data["Calls"] = rows[from:min(from+callsPerPage, len(rows))]
	if from+callsPerPage < len(rows) {
		data["Next"] = withQuery(r, "from", from+callsPerPage)
	}
	if from > 0 {
		data["Previous"] = withQuery(r, "from", from-callsPerPage)
	}
	var filters []stateCount
	for _, state := range append([]string{""}, callStates...) {
		filters = append(filters, stateCount{
			cmp.Or(state, "all"), "/calls?" + url.Values{"q": {query}, "state": {state}}.Encode(), counts[state],
			state == wanted,
		})
	}
	data["Filters"] = filters
	return page{template: "calls", Title: "The long tail", Data: data}, errors.Join(err, statesErr)
}
