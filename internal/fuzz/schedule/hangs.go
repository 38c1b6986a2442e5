package schedule

import (
	"maps"
	"math"
	"slices"
	"strings"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Hangs holds the blame for timeouts, by the name of a call or by "first->second" for a pair.
type Hangs map[string]Blame

// Blame is a count of timeouts that fades. It was Count when the workdir had seen AtExecs programs.
type Blame struct {
	Count   float64 `json:"count"`
	AtExecs int64   `json:"at_execs"`
}

const (
	// A pair is the sharper suspect, so it is avoided sooner: at its second timeout, and a call at
	// its third. The limits lie below those counts, which have always faded a little.
	pairLimit, callLimit = 1.5, 2.5
	// In programs. This is minutes under emulation, and seconds under KVM, where a timeout costs less too.
	blameHalfLife = 50000
	// Blame that has faded to this is dropped.
	leastBlame = 0.1
)

func (b Blame) at(execs int64) float64 {
	return b.Count * math.Exp2(-float64(max(execs-b.AtExecs, 0))/blameHalfLife)
}

// Avoided returns the calls and pairs that are avoided when the workdir has seen so many programs.
func (h Hangs) Avoided(execs int64) (keys []string) {
	for _, key := range slices.Sorted(maps.Keys(h)) {
		if h.avoids(key, execs) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (h Hangs) avoids(key string, execs int64) bool {
	blame, ok := h[key]
	limit := callLimit
	if strings.Contains(key, "->") {
		limit = pairLimit
	}
	return ok && blame.at(execs) >= limit
}

// pairEndingAt joins a call with the nearest earlier one that takes memory, or returns "".
func pairEndingAt(p *prog.Prog, call int) string {
	for _, earlier := range slices.Backward(p.Calls[:call]) {
		if earlier.Meta.TakesMemory() {
			return earlier.Meta.Name + "->" + p.Calls[call].Meta.Name
		}
	}
	return ""
}

// blame counts a timeout against the last call that never returned. If the executor could not say
// which that was, every call that takes memory is a suspect.
func (h Hangs) blame(p *prog.Prog, result *exec.Result, execs int64) {
	culprit, keys := -1, map[string]bool{}
	for i, call := range result.Calls {
		if call.Started && (!call.Finished || culprit < 0 || result.Calls[culprit].Finished) {
			culprit = i
		}
	}
	for i, c := range p.Calls {
		if i == culprit || culprit < 0 && c.Meta.TakesMemory() {
			keys[c.Meta.Name] = true
			keys[pairEndingAt(p, i)] = true
		}
	}
	delete(keys, "")
	for key := range keys {
		h[key] = Blame{h[key].at(execs) + 1, execs}
	}
}

func (h Hangs) avoidsCall(p *prog.Prog, call int, execs int64) bool {
	name := p.Calls[call].Meta.Name
	// A blamed pair always ends in a blamed call.
	_, blamed := h[name]
	return blamed && (h.avoids(name, execs) || h.avoids(pairEndingAt(p, call), execs))
}

func (h Hangs) forget(execs int64) {
	maps.DeleteFunc(h, func(_ string, blame Blame) bool { return blame.at(execs) < leastBlame })
}
