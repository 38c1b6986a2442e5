package module

import (
	"slices"

	"longtail/internal/campaign"
	"longtail/internal/cover/report"
	"longtail/internal/prog"
)

// Report says how far a run has come into a driver.
type Report struct {
	Lines report.Count `json:"lines"`
	// Calls counts those that are described for the driver, and Ioctls the commands among them.
	Calls  int `json:"calls"`
	Ioctls int `json:"ioctls"`
	// NeverWorked gives the reason for each of them that has not once succeeded.
	NeverWorked map[string]string `json:"never_worked"`

	entered bool
}

func newReport(run *campaign.Campaign, own []*prog.Syscall) *Report {
	r := &Report{Calls: len(own), NeverWorked: map[string]string{}}
	for _, goal := range run.Summary().Focus {
		r.Lines.Reached += goal.Lines.Reached
		r.Lines.Total += goal.Lines.Total
		r.entered = r.entered || goal.Entered
	}
	r.entered = r.entered || len(run.Titles()) > 0
	states, _ := campaign.CallStates(run.Store())
	for _, call := range own {
		if call.CallName == "ioctl" {
			r.Ioctls++
		}
		i := slices.IndexFunc(states, func(state campaign.CallState) bool { return state.Name == call.Name })
		if i >= 0 && states[i].Succeeded == 0 {
			r.NeverWorked[call.Name] = states[i].Reason
		}
	}
	return r
}
