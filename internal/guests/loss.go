package guests

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/kernel"
)

// Diagnose says why a guest was lost.
func (l *Launcher) Diagnose(loss *exec.Loss) *crash.Report {
	filter := l.Filter
	filter.Noise = loss.Noise
	return filter.Diagnose(crash.Loss{
		Reason: loss.Reason, Console: loss.Console, ExecutorFailed: loss.ExecutorFailed,
		Stalled: loss.Stalled, LastWords: loss.LastWords, State: loss.State,
	}, l.symbols)
}

func (l *Launcher) readSymbols() *kernel.Symbols {
	symbols, err := kernel.ReadSymbols(cmp.Or(l.Vmlinux, l.Kernel), l.Source, l.Modules...)
	if err != nil {
		l.log.Warn("reports will have no files and lines", "error", err)
	}
	return symbols
}

// symbolizeLimit is several times what a large vmlinux takes. The end of a run waits for it.
const symbolizeLimit = time.Minute

// Symbolize gives a report its files, lines and maintainers.
func (l *Launcher) Symbolize(report *crash.Report) {
	ctx, stop := context.WithTimeout(context.Background(), symbolizeLimit)
	defer stop()
	if symbols := l.symbols(); symbols != nil {
		if err := report.Symbolize(ctx, symbols); err != nil {
			l.log.Warn("a report could not be given its files and maintainers", "error", err)
		}
	}
}

// Suppresses reports whether the config does not want a crash.
func (l *Launcher) Suppresses(report *crash.Report, console string) bool {
	return l.Filter.Suppresses(new(*report), console, l.Symbolize)
}

// Describe adds to a new crash what is needed to reproduce and report it.
func (l *Launcher) Describe(saved crash.Crash, report crash.Report) error {
	setup, _ := json.Marshal(l.Setup)
	config, _ := kernel.ReadConfig(l.Kernel)
	files := [][2]string{
		{crash.SetupFile, string(setup) + "\n"}, {crash.ConfigFile, config.String()},
		{crash.UnprivilegedFile, crash.ShownBy(l.Sandbox)},
	}
	if err := saved.Write(files...); err != nil {
		return err
	}
	l.Symbolize(&report)
	return errors.Join(saved.WriteJSON(crash.OriginFile, l.originOf(&report, config)), saved.Describe(&report))
}

// LogOf returns a crash log in the form that syzkaller's tools read.
func LogOf(loss *exec.Loss) string {
	var log strings.Builder
	log.WriteString("last executing test programs:\n\n")
	for _, e := range loss.Recent {
		fmt.Fprintf(&log, "%v ago: executing program %d (id=%d):\n%s\n", time.Since(e.Started).Round(time.Microsecond),
			e.Proc, e.ID, e.Prog.Text())
	}
	log.WriteString("kernel console output (not intermixed with test programs):\n\n" + loss.Console)
	return log.String()
}
