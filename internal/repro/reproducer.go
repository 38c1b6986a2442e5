// Package repro turns the programs that ran before a crash into a small reproducer, and tries that on other kernels.
package repro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/diag"
	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Recipe is programs to run in turn, and how.
type Recipe struct {
	Programs []*prog.Prog
	// Rounds is how many times to go through them. Parallel lets them overlap, in all of a guest's procs.
	Rounds   int
	Parallel bool
	// Traced asks for the calls' coverage.
	Traced bool
	// Observe, if set, gets each result of a program, by its index and with its coverage.
	Observe func(int, *exec.Result)
}

// briefly returns the recipe that runs programs as few times as can be relied on. Which allocation
// is a call's nth depends on whether its slab must grow, so one with a fault gets a few rounds.
func briefly(programs ...*prog.Prog) Recipe {
	recipe := Recipe{Programs: programs, Rounds: 1}
	if recipe.injectsFaults() {
		recipe.Rounds = someRounds
	}
	return recipe
}

// calls returns the calls of all programs, in order.
func (r Recipe) calls() (calls []*prog.Call) {
	for _, p := range r.Programs {
		calls = append(calls, p.Calls...)
	}
	return calls
}

func (r Recipe) injectsFaults() bool {
	return slices.ContainsFunc(r.calls(), func(c *prog.Call) bool { return c.Props.FailNth > 0 })
}

// races reports whether some calls are meant to run at the same time.
func (r Recipe) races() bool {
	return r.Parallel || slices.ContainsFunc(r.calls(), func(c *prog.Call) bool { return c.Props.Async })
}

// Reproducer is a recipe for a crash, and what is known of it on the kernel that crashed.
type Reproducer struct {
	Recipe
	Title, Sandbox string
	// Crashed counts those of its Runs in fresh guests that gave the crash.
	Crashed, Runs int

	// Older reproducers lack the rest.
	Setup Setup
	// Results has the result of each call.
	Results []string
	Stack   []Frame
	// Assertions lists the kernel's options that can have added the check that failed.
	Assertions []string
	// Leaks is set if its options ask for a scan for them.
	Leaks bool
	// Unhonoured names the options of syzkaller's that it asks for, and that longtail does not have.
	Unhonoured []string
	options    optionsLine
}

// Text returns the content of repro.prog. Several programs are written as a log, which syz-execprog reads too.
func (r Reproducer) Text() string {
	var text strings.Builder
	procs := 1
	if r.Parallel {
		procs = 2
	}
	fmt.Fprintf(&text, "# {Threaded:true Repeat:%t RepeatTimes:%d Procs:%d Sandbox:%s}\n",
		r.Rounds > 1, r.Rounds, procs, cmp.Or(r.Sandbox, "none"))
	fmt.Fprintf(&text, "# Title: %s\n# Crashed in %d of %d runs.\n", r.Title, r.Crashed, r.Runs)
	var setup []byte
	if len(r.Setup) > 0 {
		setup, _ = json.Marshal(r.Setup)
	}
	for _, field := range [][2]string{
		{"Setup", string(setup)},
		{"Assertions", strings.Join(r.Assertions, " ")},
		{"Stack", formatStack(r.Stack)},
		{"Results", strings.Join(r.Results, " ")},
	} {
		if field[1] != "" {
			fmt.Fprintf(&text, "# %s: %s\n", field[0], field[1])
		}
	}
	for _, p := range r.Programs {
		if len(r.Programs) > 1 {
			text.WriteString("\nexecuting program 0:\n")
		}
		text.WriteString(p.Text())
	}
	return text.String()
}

var runsLine = regexp.MustCompile(`(?m)^\s*#\s*Crashed in (\d{1,3}) of (\d{1,3}) runs`)

// headerField returns the rest of the comment that starts with a name.
func headerField(text, name string) string {
	for line := range strings.Lines(text) {
		comment, isComment := strings.CutPrefix(strings.TrimSpace(line), "#")
		value, found := strings.CutPrefix(strings.TrimSpace(comment), name+":")
		if isComment && found {
			return diag.Printable(strings.TrimSpace(value))
		}
	}
	return ""
}

// IsMeasured reports whether text is a reproducer that longtail has written.
func IsMeasured(text string) bool {
	text = diag.Normalize(text)
	return runsLine.MatchString(text) && headerField(text, "Title") != ""
}

// HasOptions reports whether text starts as syzkaller's reproducers do.
func HasOptions(text string) bool { return len(readOptionsLine(diag.Normalize(text))) > 0 }

// ReadHeader returns a reproducer without its programs, which cannot be read until its descriptions are known.
func ReadHeader(text string) (r Reproducer, err error) {
	text = diag.Normalize(text)
	r.options = readOptionsLine(text)
	r.obey(r.options)
	if match := runsLine.FindStringSubmatch(text); match != nil {
		r.Runs, _ = strconv.Atoi(match[2])
		crashed, _ := strconv.Atoi(match[1])
		r.Crashed = min(crashed, r.Runs)
	}
	r.Title = headerField(text, "Title")
	r.Assertions = strings.Fields(headerField(text, "Assertions"))
	r.Stack = parseStack(headerField(text, "Stack"))
	r.Results = strings.Fields(headerField(text, "Results"))
	if setup := headerField(text, "Setup"); setup != "" && r.Runs > 0 {
		if err := json.Unmarshal([]byte(setup), &r.Setup); err != nil {
			return r, fmt.Errorf(`its line "# Setup:" is damaged: %w`, err)
		}
	}
	return r, nil
}

// Read returns what a reproducer, a program or a log holds. Runs is 0 unless longtail has measured it.
func Read(target *prog.Target, text string) (Reproducer, History, error) {
	r, headerErr := ReadHeader(text)
	text = diag.Normalize(text)
	history, err := readHistory(target, text)
	// Each program of a log has its fault in its own heading.
	if err == nil && len(history.Programs) == 1 {
		err = r.options.injectFault(history.Programs[0])
	}
	r.Programs = history.Programs
	// Someone has added or removed calls.
	if len(r.Results) != len(r.calls()) {
		r.Results = nil
	}
	return r, history, cmp.Or(err, headerErr)
}
