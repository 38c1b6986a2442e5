package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"longtail/internal/corpus"
	"longtail/internal/fuzz"
	"longtail/internal/fuzz/stats"
)

// CallState is how one call has fared in a workdir.
type CallState struct {
	Name string `json:"name"`
	// State is "disabled", "avoided", "untried", "failing" or "succeeded".
	State  string `json:"state"`
	Reason string `json:"reason"`
	stats.Call
	// Gain ranks rare calls: what making this one work is likely to be worth.
	Gain float64 `json:"expected_gain,omitempty"`
}

// CallStates returns the calls that a workdir has had enabled or disabled, sorted by name.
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
		call := stateOf(name, saved.Calls[name])
		if run.Disabled[name] != "" {
			call.State = "disabled"
			call.Reason = run.Disabled[name]
		} else if hangs[name] != nil {
			call.State = "avoided"
			call.Reason = "it keeps timing out, so it is rarely made " + strings.Join(hangs[name], ", or ")
		}
		states = append(states, call)
	}
	return states, nil
}

func stateOf(name string, counts stats.Call) CallState {
	call := CallState{Name: name, State: "succeeded", Call: counts}
	switch {
	case counts.Succeeded > 0:
		return call
	case counts.Execs == 0:
		call.State = "untried"
		call.Reason = "it has not been tried yet, or only in programs that brought the guest down"
	case counts.Execs == 1:
		call.State = "failing"
		call.Reason = "it failed once"
	default:
		call.State = "failing"
		call.Reason = fmt.Sprintf("it failed all %d times", counts.Execs)
	}
	errnos := slices.SortedFunc(maps.Keys(counts.Errnos), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts.Errnos[b], counts.Errnos[a]), cmp.Compare(a, b))
	})
	if len(errnos) > 0 {
		call.Reason += ", with " + strings.Join(errnos[:min(len(errnos), 3)], ", ")
	}
	if counts.Missing != "" {
		call.Reason += "; it needs " + counts.Missing + ", which no call has made"
	} else if counts.Stuck != "" {
		call.Reason += "; " + counts.Stuck
	}
	return call
}

// Rare returns the calls that work in none of the runs or, of three runs or more, in only one. A call
// works if it has succeeded and a stored program holds it. The most promising come first.
func Rare(runs [][]CallState) []CallState {
	worst, works := map[string]CallState{}, map[string]int{}
	for _, call := range slices.Concat(runs...) {
		switch other, known := worst[call.Name]; {
		case call.State == "disabled":
		case call.Succeeded > 0 && (call.Programs > 0 || call.Covered):
			works[call.Name]++
		case !known || call.Succeeded < other.Succeeded ||
			call.Succeeded == other.Succeeded && call.Execs > other.Execs:
			worst[call.Name] = call
		}
	}
	rare := []CallState{}
	for name, call := range worst {
		if works[name] > 1 || works[name] == 1 && len(runs) < 3 {
			continue
		}
		call.Gain = call.expectedGain()
		if call.State == "succeeded" {
			call.Reason = "no stored program holds it"
		}
		rare = append(rare, call)
	}
	slices.SortFunc(rare, func(a, b CallState) int {
		return cmp.Or(cmp.Compare(b.Gain, a.Gain), cmp.Compare(a.Name, b.Name))
	})
	return rare
}

// expectedGain is the calls that this one would open, itself included, times a guess at the chance.
func (c CallState) expectedGain() float64 {
	// Each doubling of the failures is one more sign that it cannot work.
	chance := 1 / math.Log2(float64(2+c.Execs))
	if unsupported := c.Errnos["ENOTTY"] + c.Errnos["EOPNOTSUPP"] + c.Errnos["ENOPROTOOPT"]; 2*unsupported > c.Execs {
		chance /= 8
	}
	if c.Missing != "" || c.Succeeded > 0 {
		chance /= 8
	}
	return math.Round(1000*chance*float64(1+c.Unlocks)) / 1000
}

// RareCalls is Rare for a run in progress.
func (c *Campaign) RareCalls() []CallState {
	var states []CallState
	for name, counts := range c.Fuzzer().Calls() {
		states = append(states, stateOf(name, counts))
	}
	return Rare([][]CallState{states})
}
