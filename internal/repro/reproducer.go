// Package repro turns the programs that ran before a crash into a small reproducer.
package repro

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/prog"
)

// Recipe is programs to run in turn, and how.
type Recipe struct {
	Programs []*prog.Prog
	// Rounds is how many times to go through them. Parallel lets them overlap, in all of a guest's procs.
	Rounds   int
	Parallel bool
}

// briefly returns the recipe that runs programs as few times as can be relied on. Which allocation
// is a call's nth depends on whether its slab must grow, so one with a fault gets a few rounds.
func briefly(programs ...*prog.Prog) Recipe {
	for _, p := range programs {
		if slices.ContainsFunc(p.Calls, func(c *prog.Call) bool { return c.Props.FailNth > 0 }) {
			return Recipe{programs, someRounds, false}
		}
	}
	return Recipe{programs, 1, false}
}

// Reproducer is a recipe for a crash, and how often it worked in fresh guests.
type Reproducer struct {
	Recipe
	Title, Sandbox string
	Crashed, Runs  int
}

// Text returns the content of repro.prog. Several programs are written as a log, which syz-execprog reads too.
func (r Reproducer) Text() string {
	var text strings.Builder
	procs := 1
	if r.Parallel {
		procs = 2
	}
	fmt.Fprintf(&text, "# {Threaded:true Repeat:%t RepeatTimes:%d Procs:%d Sandbox:%s}\n# Title: %s\n# Crashed in %d of %d runs.\n",
		r.Rounds > 1, r.Rounds, procs, cmp.Or(r.Sandbox, "none"), r.Title, r.Crashed, r.Runs)
	for _, p := range r.Programs {
		if len(r.Programs) > 1 {
			text.WriteString("\nexecuting program 0:\n")
		}
		text.WriteString(p.Text())
	}
	return text.String()
}

var (
	optionsLine   = regexp.MustCompile(`(?m)^\s*#\s*\{.*Repeat:(true|false)(?: RepeatTimes:(\d{1,4}))? Procs:(\d+)`)
	sandboxOption = regexp.MustCompile(`(?m)^\s*#\s*\{.*\bSandbox:(setuid|namespace)\b`)
	titleLine     = regexp.MustCompile(`(?m)^\s*# Title: (.*\S)`)
	runsLine      = regexp.MustCompile(`(?m)^\s*# Crashed in (\d{1,3}) of (\d{1,3}) runs`)
)

// IsMeasured reports whether text is a reproducer that longtail has written.
func IsMeasured(text string) bool { return runsLine.MatchString(text) && titleLine.MatchString(text) }

// Read returns what a reproducer, a program or a log holds. Runs is 0 unless longtail has measured it.
func Read(target *prog.Target, text string) (r Reproducer, history History, err error) {
	text = diag.Normalize(text)
	history, err = readHistory(target, text)
	r.Recipe = Recipe{Programs: history.Programs, Rounds: 1}
	if match := optionsLine.FindStringSubmatch(text); match != nil && match[1] == "true" {
		// syzkaller's 0 means for ever.
		if r.Rounds, _ = strconv.Atoi(match[2]); r.Rounds == 0 {
			r.Rounds = manyRounds
		}
		r.Parallel = match[3] != "1"
	}
	if match := sandboxOption.FindStringSubmatch(text); match != nil {
		r.Sandbox = match[1]
	}
	if match := titleLine.FindStringSubmatch(text); match != nil {
		r.Title = diag.Printable(match[1])
	}
	if match := runsLine.FindStringSubmatch(text); match != nil {
		r.Runs, _ = strconv.Atoi(match[2])
		crashed, _ := strconv.Atoi(match[1])
		r.Crashed = min(crashed, r.Runs)
	}
	return r, history, err
}

func (r Recipe) calls() (count int) {
	for _, p := range r.Programs {
		count += len(p.Calls)
	}
	return count
}
