package repro

import (
	"fmt"

	"longtail/internal/crash"
	"longtail/internal/prog"
)

// maxFailures is how many logs of failed searches a crash keeps, as in syzkaller.
const maxFailures = 3

// Save puts the result in a crash's directory. repro.prog goes last, and marks the rest as whole.
func (r Result) Save(c crash.Crash) error {
	if r.Programs != nil {
		return c.Write([][2]string{
			{"repro.log", r.Outcome.Log}, {crash.ReproReportFile, r.Outcome.Report.Text}, {"repro.stats", r.Log},
			{crash.UnprivilegedFile, r.Unprivileged}, {crash.ReproCFile, r.C}, {crash.ReproFile, r.Text()},
		}...)
	}
	index := 0
	for index < maxFailures-1 && c.Read(fmt.Sprint("repro", index)) != "" {
		index++
	}
	return c.Write([2]string{fmt.Sprint("repro", index), r.Log})
}

// HistoryOf reads one of a crash's logs, a different one for each attempt as far as it has them.
func HistoryOf(target *prog.Target, c crash.Crash, attempt int) (History, error) {
	logs := c.Logs()
	if len(logs) == 0 {
		return History{}, fmt.Errorf("%s has no log0 to take programs from", c.Dir)
	}
	name := logs[attempt%len(logs)]
	_, history, err := Read(target, c.Read(name))
	if err != nil {
		err = fmt.Errorf("%s: %w", c.Path(name), err)
	}
	return history, err
}
