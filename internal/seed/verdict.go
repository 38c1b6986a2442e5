package seed

import (
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// MaxSize bounds the text of one seed.
const MaxSize = 4 << 20

// The states of a Verdict.
const (
	Invalid    = "invalid"
	NothingNew = "nothing_new"
	Kept       = "kept"
	Crashed    = "crashed"
)

// Verdict is what came of a seed.
type Verdict struct {
	// Source says where the seed came from, and Hash is the SHA-1 of its text.
	Source string `json:"source"`
	Hash   string `json:"hash"`
	State  string `json:"verdict"`
	// Reason says why a seed is invalid.
	Reason string `json:"reason,omitempty"`
	// Repeated is set if the same text has been judged before; the rest is from then.
	Repeated bool `json:"repeated,omitempty"`
	Outcome
}

// Outcome is what came of running a seed.
type Outcome struct {
	// Status is that of exec.Result; Refusal says why the program could not be run.
	Status  string `json:"status,omitempty"`
	Refusal string `json:"-"`
	// Gain counts the edges that the seed has added to the corpus.
	Gain  int           `json:"gain"`
	Calls []CallOutcome `json:"calls,omitempty"`
}

// CallOutcome is one call's answer: "ok", the name of an errno, "no answer", "blocked" or "not made".
type CallOutcome struct {
	Name   string `json:"name"`
	Result string `json:"result"`
}

// OutcomeOf words a program's result.
func OutcomeOf(p *prog.Prog, result *exec.Result) Outcome {
	outcome := Outcome{Status: result.Status.String()}
	if result.Err != nil {
		outcome.Refusal = result.Err.Error()
	}
	for i, call := range result.Calls {
		answer := "ok"
		switch {
		case !call.Started:
			answer = "not made"
		case !call.Finished:
			answer = "blocked"
		case call.Failure() != 0:
			answer = exec.ErrnoName(call.Failure())
		}
		outcome.Calls = append(outcome.Calls, CallOutcome{p.Calls[i].Meta.Name, answer})
	}
	return outcome
}

// Succeeded reports whether a call has returned without an error.
func (o Outcome) Succeeded(name string) bool {
	for _, call := range o.Calls {
		if call == (CallOutcome{name, "ok"}) {
			return true
		}
	}
	return false
}
