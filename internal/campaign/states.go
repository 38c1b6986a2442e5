package campaign

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
)

// CallState is how one call has fared in a workdir.
type CallState struct {
	Name string `json:"name"`
	// State is "disabled", "avoided", "succeeded" or "failing".
	State  string `json:"state"`
	Reason string `json:"reason"`
	fuzz.CallStats
}

// CallStates returns the calls that a workdir has made or disabled, sorted by name.
func CallStates(store *corpus.Store) ([]CallState, error) {
	var run savedRun
	saved, err := fuzz.LoadSaved(store)
	if err := errors.Join(err, store.Load(runKey, &run)); err != nil {
		return nil, err
	}
	hangs := map[string][]string{}
	for _, key := range saved.Hangs.Avoided(saved.Execs) {
		if first, second, isPair := strings.Cut(key, "->"); isPair {
			hangs[second] = append(hangs[second], "after "+first)
		} else {
			hangs[key] = append(hangs[key], "anywhere")
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(saved.Calls)), maps.Keys(run.Disabled))
	slices.Sort(names)
	states := []CallState{}
	for _, name := range slices.Compact(names) {
		call := CallState{Name: name, State: "succeeded", CallStats: saved.Calls[name]}
		switch {
		case run.Disabled[name] != "":
			call.State, call.Reason = "disabled", run.Disabled[name]
		case hangs[name] != nil:
			call.State, call.Reason = "avoided", "it keeps timing out, so it is rarely made "+strings.Join(hangs[name], ", or ")
		case call.Succeeded == 0:
			call.State, call.Reason = "failing", fmt.Sprintf("it failed all %d times", call.Execs)
		}
		states = append(states, call)
	}
	return states, nil
}
