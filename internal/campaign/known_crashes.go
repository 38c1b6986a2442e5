package campaign

import (
	"fmt"
	"slices"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/fuzz"
	"longtail/internal/repro"
)

// learnFrom tells the fuzzer which programs may have led to a crash, so that it makes fewer like them.
func (c *Campaign) learnFrom(fuzzer *fuzz.Fuzzer, report *crash.Report, loss *exec.Loss, saved crash.Crash) {
	c.noteFrames(fuzzer, report)
	if report.IsHarmless() {
		c.warns.Store(true)
	}
	suspects := suspects(loss, report)
	c.cfg.Log.Debug("avoiding programs like those that were running", "title", report.Title)
	if !slices.ContainsFunc(suspects, func(e exec.Execution) bool { return e.InCall != nil }) && saved.Reproduced {
		// The stock executor does not say which call was running, but a reproducer ends with it.
		if r, _, err := repro.Read(c.cfg.Target, saved.Read(crash.ReproFile)); err == nil {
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

// tolerate counts a report that a guest has outlived, if it is known and does no harm. A new one costs
// its guest, so that what comes after it is not taken for a bug of its own.
func (c *Campaign) tolerate(guests *launcher, loss *exec.Loss) bool {
	report := guests.diagnose(loss)
	if _, known := c.seen.Load(report.Title); !known || !report.IsHarmless() {
		return false
	}
	saved, err := c.record(guests, report, loss)
	if err != nil {
		return false
	}
	c.survived.Add(1)
	c.learnFrom(c.started.Load().fuzzer, report, loss, saved)
	return true
}
