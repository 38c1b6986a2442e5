package campaign

import (
	"fmt"
	"slices"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/repro"
)

// learnFrom tells the fuzzer which programs may have led to a crash, so that it makes fewer like them.
func (run *progress) learnFrom(c *Config, report *crash.Report, loss *exec.Loss, saved crash.Crash) {
	fuzzer := run.fuzzer
	// These cost one guest each, and the programs that were running may have had no part in them.
	if crash.IsDataRace(report.Title) || crash.IsLeak(report.Title) {
		return
	}
	if run.aim != nil {
		run.aim.NoteFrames(report.Frames)
	}
	if report.IsHarmless() {
		run.warns.Store(true)
	}
	suspects := suspects(loss, report)
	c.Log.Debug("avoiding programs like those that were running", "title", report.Title)
	if !slices.ContainsFunc(suspects, func(e exec.Execution) bool { return e.InCall != nil }) && saved.Reproduced {
		// The stock executor does not say which call was running, but a reproducer ends with it.
		if r, _, err := repro.Read(c.Target, saved.Read(crash.ReproFile)); err == nil {
			last := r.Programs[len(r.Programs)-1]
			fuzzer.NoteCrash(report.Title, last, len(last.Calls)-1)
			return
		}
	}
	for _, e := range suspects {
		if e.InCall == nil {
			e.Call = -1
		}
		fuzzer.NoteCrash(report.Title, e.Prog, e.Call)
	}
}

// suspects returns each proc's last program, or only that of the proc that the report names.
// If any of them was in a call, the others are left out.
func suspects(loss *exec.Loss, report *crash.Report) (last []exec.Execution) {
	var proc int
	_, unnamed := fmt.Sscanf(report.Task(), "longtail.%d", &proc)
	for _, e := range slices.Backward(loss.Recent) {
		isListed := slices.ContainsFunc(last, func(other exec.Execution) bool { return other.Proc == e.Proc })
		if !isListed && (unnamed != nil || e.Proc == proc) {
			last = append(last, e)
		}
	}
	isIdle := func(e exec.Execution) bool { return e.InCall == nil }
	if inCalls := slices.DeleteFunc(slices.Clone(last), isIdle); len(inCalls) > 0 {
		return inCalls
	}
	return last
}
