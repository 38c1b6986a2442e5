package patch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/crash"
	"longtail/internal/prog"
	"longtail/internal/repro"
)

// The verdicts of a Crash. All but Preexisting fail the run.
const (
	Introduced  = "introduced"
	Preexisting = "preexisting"
	// A crash that could not be checked is Suspected if its report names a changed function, and otherwise Unverified.
	Suspected  = "suspected"
	Unverified = "unverified"
)

// Crash is one that showed on the patched kernel.
type Crash struct {
	Title   string `json:"title"`
	Dir     string `json:"dir"`
	Verdict string `json:"verdict"`
	Reason  string `json:"reason"`
	// BroughtBy has the subject of the patch of a series that introduces it. It has several if the kernels
	// between them could not be tried.
	BroughtBy []string `json:"brought_by,omitempty"`
	// File and Line are the first place in its stack that is in the guilty file, if that is known.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Reproducer is a program's text, or "".
	Reproducer string `json:"reproducer,omitempty"`
}

// Unpatched gives the guests of the kernel without the patch.
type Unpatched func() (repro.Guests, error)

// AddCrash tries a crash of the patched kernel on the unpatched one, and lists it with its verdict.
// Saved has only its title if the workdir does not hold it.
func (r *Report) AddCrash(
	ctx context.Context, target *prog.Target, saved crash.Crash, report string, unpatched Unpatched,
) {
	c := Crash{
		Title: saved.Title, Dir: saved.Dir, Verdict: Unverified, Reproducer: saved.ReproducerFile(crash.ReproFile),
	}
	if r.names(report) {
		c.Verdict = Suspected
	}
	for _, place := range frame.FindAllStringSubmatch(report, -1) {
		if c.File == "" && place[1] == saved.GuiltyFile {
			c.File = place[1]
			c.Line, _ = strconv.Atoi(place[2])
		}
	}
	var err error
	switch {
	case saved.Dir == "":
		c.Reason = "it could not be saved"
	case saved.Reproduced:
		err = c.verify(ctx, target, saved, unpatched)
	default:
		err = c.replay(ctx, target, saved, unpatched)
	}
	if err != nil {
		c.Reason = "the unpatched kernel could not be tried: " + err.Error()
	}
	r.Crashes = append(r.Crashes, c)
}

func (c *Crash) verify(ctx context.Context, target *prog.Target, saved crash.Crash, unpatched Unpatched) error {
	r, _, err := repro.Read(target, c.Reproducer)
	if err != nil {
		return err
	}
	guests, err := unpatched()
	if err != nil {
		return err
	}
	r.Title = c.Title
	v, err := repro.Verify(ctx, guests, repro.CheckOf(r, saved))
	if err != nil {
		return err
	}
	c.Reason = "on the unpatched kernel, " + v.Reason
	switch {
	case v.Verdict == repro.Crashes:
		c.Verdict = Preexisting
	// The kernels differ only by the patch, so what keeps a run from getting as far is the patch's doing too.
	case v.Survived:
		c.Verdict = Introduced
	}
	return nil
}

// replay gives a crash without a reproducer its chance to show on the unpatched kernel.
func (c *Crash) replay(ctx context.Context, target *prog.Target, saved crash.Crash, unpatched Unpatched) error {
	history, err := repro.HistoryOf(target, saved, 0)
	if err != nil {
		return err
	}
	guests, err := unpatched()
	if err != nil {
		return err
	}
	showed, err := repro.Replay(ctx, guests, c.Title, history)
	c.Reason = "it has no reproducer, and the programs of its log did not give it on the unpatched kernel"
	if showed {
		c.Verdict = Preexisting
		c.Reason = "on the unpatched kernel, the programs of its log gave it too"
	}
	return err
}

// names reports whether a crash's report names a changed function.
func (r *Report) names(crashReport string) bool {
	words := strings.FieldsFunc(crashReport, func(c rune) bool { return strings.ContainsRune(" \n+.:", c) })
	return slices.ContainsFunc(r.Lines, func(l Line) bool {
		return l.Function != "" && slices.Contains(words, l.Function)
	})
}

// Fails reports whether there is a crash that the unpatched kernel was not shown to have.
func (r *Report) Fails() bool {
	return slices.ContainsFunc(r.Crashes, func(c Crash) bool { return c.Verdict != Preexisting })
}

func (r *Report) has(verdicts ...string) bool {
	return slices.ContainsFunc(r.Crashes, func(c Crash) bool { return slices.Contains(verdicts, c.Verdict) })
}
