package llm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"longtail/internal/prog"
	"longtail/internal/seed"
)

// Writer turns a model's answers into seeds.
type Writer struct {
	Client  *Client
	Target  *prog.Target
	Planner *seed.Planner
	Enabled func(*prog.Syscall) bool
	// Try runs a program. It is nil where there is no guest, and the first valid program then does.
	Try func(*prog.Prog) (seed.Verdict, error)

	// studied holds the calls whose manual pages have been read.
	studied map[string]bool
}

// Job asks for a program that makes a call succeed. Like, if set, is a program to take after.
type Job struct {
	Call *prog.Syscall
	Like *prog.Prog
}

// Attempt is what came of one answer.
type Attempt struct {
	// ValidAsWritten is set if the answer needed no repair; Text is empty if none would do.
	ValidAsWritten bool          `json:"valid_as_written"`
	Text           string        `json:"text"`
	Fixes          []string      `json:"fixes"`
	Problem        string        `json:"problem,omitempty"`
	Verdict        *seed.Verdict `json:"verdict,omitempty"`
}

// Written is the best that came of a job. Prog is nil if no answer could be repaired.
type Written struct {
	Prog      *prog.Prog
	Succeeded bool
	Gain      int
	Tokens    int64
}

const attemptsPerJob = 3

// Write asks for a program, and tells the model what went wrong with each until one works.
func (w *Writer) Write(ctx context.Context, job Job) (written Written, err error) {
	if err := w.study(ctx, job.Call); err != nil {
		return written, err
	}
	references := w.Planner.Search(job.Call, w.Client.cfg.Examples)
	opening := []message{{"system", instructions}, {"user", w.prompt(job, references)}}
	messages, grammar := opening, grammarFor(w.Target, w.helpers(job, references), job.Call)
	for range attemptsPerJob {
		e := &exchange{Call: job.Call.Name, Messages: messages}
		if err := w.Client.ask(ctx, e, grammar); err != nil {
			return written, err
		}
		written.Tokens += e.allTokens
		p, err := w.judge(job.Call, e)
		if err := errors.Join(err, w.Client.record(e)); err != nil {
			return written, err
		}
		if p != nil {
			written.Prog = p
		}
		if verdict := e.Attempt.Verdict; verdict != nil && !verdict.Repeated {
			written.Gain += verdict.Gain
		}
		written.Succeeded = e.Attempt.Verdict != nil && e.Attempt.Verdict.Succeeded(job.Call.Name)
		if written.Succeeded || p != nil && w.Try == nil {
			break
		}
		// A model that has repeated itself would be asked the same again.
		next := slices.Concat(opening, feedback(job.Call, e))
		if slices.Equal(next, messages) {
			break
		}
		messages = next
	}
	return written, nil
}

// judge repairs and runs an answer.
func (w *Writer) judge(call *prog.Syscall, e *exchange) (*prog.Prog, error) {
	repaired, err := w.Target.Repair(e.Answer, call)
	e.Attempt = &Attempt{Fixes: repaired.Fixes}
	if err != nil {
		e.Attempt.Problem = err.Error()
		return nil, nil
	}
	p := repaired.Prog.Filter(func(i int) bool { return w.Enabled(repaired.Prog.Calls[i].Meta) })
	e.Attempt.ValidAsWritten, e.Attempt.Text = repaired.Text == e.Answer, p.Text()
	if w.Try == nil {
		return p, nil
	}
	verdict, err := w.Try(p)
	e.Attempt.Verdict = &verdict
	return p, err
}

const fixesFedBack = 6

func feedback(call *prog.Syscall, e *exchange) []message {
	var notes strings.Builder
	if e.Truncated {
		notes.WriteString("That was cut off. Keep the program short.\n")
	}
	a := e.Attempt
	if a.Text == "" {
		fmt.Fprintf(&notes, "That is no program: %s\n", a.Problem)
	}
	for _, fix := range a.Fixes[:min(len(a.Fixes), fixesFedBack)] {
		fmt.Fprintf(&notes, "The parser had to mend it: %s\n", fix)
	}
	if a.Verdict != nil {
		for _, each := range a.Verdict.Calls {
			fmt.Fprintf(&notes, "%s gave: %s\n", each.Name, each.Result)
		}
	}
	fmt.Fprintf(&notes, "Write a better program, in which %s succeeds.", call.Name)
	return []message{{"assistant", fmt.Sprintf("%.*s", maxShownBytes, e.Answer)}, {"user", notes.String()}}
}

// helpers returns the calls that a program for a job is likely to want before its target.
func (w *Writer) helpers(job Job, references []seed.Reference) []*prog.Syscall {
	calls := w.Planner.Related(job.Call)
	if job.Like != nil {
		calls = append(job.Like.Syscalls(), calls...)
	}
	for _, reference := range references {
		calls = append(reference.Prog.Syscalls(), calls...)
	}
	var distinct []*prog.Syscall
	for _, call := range calls {
		if call != job.Call && w.Enabled(call) && !slices.Contains(distinct, call) && len(distinct) < maxHelpers {
			distinct = append(distinct, call)
		}
	}
	return distinct
}

const maxHelpers = 10
