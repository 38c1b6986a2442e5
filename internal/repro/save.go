package repro

import (
	"cmp"
	"fmt"
	"slices"

	"longtail/internal/crash"
	"longtail/internal/diag"
	"longtail/internal/kernel"
	"longtail/internal/prog"
)

// maxFailures is how many logs of failed searches a crash keeps, as in syzkaller.
const maxFailures = 3

var stageNames = []string{
	Begun: "begun", Found: "found", Minimised: "minimised", Measured: "measured", TriedInC: "compiled",
}

// Draft is the result of a search that was cut short.
type Draft struct {
	Reproducer
	Stage Stage
	C     string
	// saved is the text of repro.prog, once that is this program.
	saved string
	// log has the trials that led to it.
	log string
}

// Save puts the result of a stage in a crash's directory. The draft names the last stage that is wholly saved,
// so a kill between two writes costs that stage and no more.
func (r Result) Save(c crash.Crash) (err error) {
	text := cmp.Or(r.saved, r.Text())
	stats := [2]string{"repro.stats", r.Log}
	switch r.Stage {
	case Measured:
		err = c.SetReproducer(text,
			[2]string{"repro.log", r.Outcome.Log},
			[2]string{crash.ReproReportFile, r.Outcome.Report.Text},
			[2]string{crash.UnprivilegedFile, crash.ShownBy(r.Sandbox)},
			[2]string{crash.ImagesFile, r.Images},
			stats)
	case TriedInC:
		err = c.AddToReproducer(text, [2]string{crash.ReproCFile, r.C})
	case Finished:
		if err := c.AddToReproducer(text, [2]string{crash.UnprivilegedFile, r.Unprivileged}, stats); err != nil {
			return err
		}
		return c.Remove(crash.DraftFile)
	}
	if err != nil {
		return err
	}
	return c.Write([2]string{crash.DraftFile, "# Stage: " + stageNames[r.Stage] + "\n" + text})
}

// SaveFailure keeps the trials of a search that has found no reproducer, and drops a draft that has led to none.
func (r Result) SaveFailure(c crash.Crash) error {
	if stageOf(c.Read(crash.DraftFile)) < Measured {
		if err := c.Remove(crash.DraftFile); err != nil {
			return err
		}
	}
	index := 0
	for index < maxFailures-1 && c.Read(fmt.Sprint("repro", index)) != "" {
		index++
	}
	return c.Write([2]string{fmt.Sprint("repro", index), r.Log})
}

func stageOf(draft string) Stage {
	return Stage(max(slices.Index(stageNames, headerField(draft, "Stage")), 0))
}

// DraftOf returns the work that a crash's last search has left, or nil.
func DraftOf(target *prog.Target, c crash.Crash) *Draft {
	text := c.Read(crash.DraftFile)
	r, history, err := Read(target, text)
	draft := &Draft{Reproducer: r, Stage: stageOf(text)}
	if err != nil || history.Unreadable > 0 || draft.Stage == Begun {
		return nil
	}
	if draft.Stage < Measured {
		return draft
	}
	draft.saved, draft.C = c.Read(crash.ReproFile), c.Read(crash.ReproCFile)
	draft.log = c.Read("repro.stats")
	// Someone has edited or removed the reproducer since.
	if saved, _, err := Read(target, draft.saved); err != nil || saved.Text() != r.Text() {
		return &Draft{Reproducer: r, Stage: Minimised}
	}
	return draft
}

// HistoryOf reads a crash's draft and one of its logs, a different one for each attempt as far as it has them.
// A crash of syzkaller-rust's has programs in place of logs.
func HistoryOf(target *prog.Target, c crash.Crash, attempt int) (History, error) {
	draft, logs, read := DraftOf(target, c), c.Logs(), readHistory
	if len(logs) == 0 {
		logs = c.RustPrograms()
		read = readRustHistory
	}
	if len(logs) == 0 {
		return History{}, fmt.Errorf("%s has no log0 to take programs from", c.Dir)
	}
	name := logs[attempt%len(logs)]
	history, err := read(target, diag.Normalize(c.Read(name)))
	if err != nil {
		return history, fmt.Errorf("%s: %w", c.Path(name), err)
	}
	history.Draft = draft
	return history, nil
}

// CheckOf adds to a reproducer what its crash's files know, and an older header does not say.
func CheckOf(r Reproducer, c crash.Crash) Check {
	if c.Dir == "" {
		return Check{Reproducer: r}
	}
	if len(r.Stack) == 0 {
		text := cmp.Or(c.Read(crash.ReproReportFile), c.Read("report0"))
		r.Stack = StackOf(r.Title, crash.Parse(text))
	}
	config, _ := kernel.ParseConfig(c.Read(crash.ConfigFile))
	return Check{Reproducer: r, Config: config}
}
