package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"longtail/internal/campaign"
	"longtail/internal/crash"
)

const (
	redrawInterval = 500 * time.Millisecond
	lineInterval   = 10 * time.Second
	// The live rate looks this many redraws back, which is long enough to hold still.
	rateWindow = 10
)

// view shows a run's progress: as a panel under the log on a terminal, and as log lines elsewhere.
type view struct {
	*app
	stop chan struct{}
	done sync.WaitGroup

	mu    sync.Mutex
	panel string
}

func (a *app) watch(summary func() *campaign.Summary) *view {
	v := &view{app: a, stop: make(chan struct{})}
	interval, window, show := lineInterval, 1, v.logLine
	if a.interactive() {
		a.logOutput.use(v)
		interval = redrawInterval
		window = rateWindow
		show = v.draw
	}
	v.done.Go(func() {
		history := []*campaign.Summary{{}}
		for ticks := time.Tick(interval); ; {
			select {
			case <-v.stop:
				return
			case <-ticks:
			}
			if now := summary(); now != nil {
				then := history[0]
				show(now, float64(now.RunExecs-then.RunExecs)/max(now.RunSeconds-then.RunSeconds, 0.001))
				history = append(history[max(len(history)+1-window, 0):], now)
			}
		}
	})
	return v
}

func (v *view) close() {
	close(v.stop)
	v.done.Wait()
	v.replacePanel("", "")
	v.logOutput.use(v.stderr)
}

func (v *view) logLine(s *campaign.Summary, rate float64) {
	v.log.Info("progress", "execs", s.Execs, "per_second", int(rate), "coverage", s.Coverage, "corpus", s.Corpus,
		"crashes", s.Crashes, "guests", fmt.Sprintf("%d/%d", s.VMsUp, s.VMs))
}

func (v *view) draw(s *campaign.Summary, rate float64) {
	panel := fmt.Sprintf("\n%s  guests    %d of %d up, %s, %d restarts\n",
		progressLines(s, rate), s.VMsUp, s.VMs, s.Accel, s.Restarts)
	if s.Paused {
		panel += "  paused    the disk is full; the run goes on once there is room\n"
	}
	for _, p := range s.Reproducing {
		panel += fmt.Sprintf("  repro     %s, trial %d, %d calls: %s\n", p.Stage, p.Trials, p.Calls, p.Title)
	}
	var goals strings.Builder
	printGoals(&goals, s.Focus)
	v.replacePanel("", panel+goals.String())
}

// Write puts log lines above the panel.
func (v *view) Write(lines []byte) (int, error) {
	v.mu.Lock()
	panel := v.panel
	v.mu.Unlock()
	v.replacePanel(string(lines), panel)
	return len(lines), nil
}

func (v *view) replacePanel(above, panel string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if height := strings.Count(v.panel, "\n"); height > 0 {
		above = fmt.Sprintf("\r\x1b[%dA\x1b[J", height) + above
	}
	v.panel = panel
	if panel != "" {
		// With wrapping off, a narrow terminal cannot change the panel's height.
		panel = "\x1b[?7l" + panel + "\x1b[?7h"
	}
	fmt.Fprint(v.stderr, above+panel)
}

func count[T int | int64](n T) string { return humanize.Comma(int64(n)) }

func progressLines(s *campaign.Summary, rate float64) string {
	coverage := count(s.Coverage) + " blocks"
	if s.Feedback == "errno" {
		coverage = "none: without KCOV, errnos are the feedback"
	}
	return fmt.Sprintf("  time      %v\n  execs     %s (%.0f a second)\n  coverage  %s\n  corpus    %s programs\n"+
		"  calls     %d enabled, %d covered, %d succeeded\n  crashes   %d\n",
		time.Duration(s.Seconds)*time.Second, count(s.Execs), rate, coverage, count(s.Corpus),
		s.CallsEnabled, s.CallsCovered, s.CallsSucceeded, s.Crashes)
}

func printSummary(w io.Writer, s *campaign.Summary, workdir string) {
	fmt.Fprintf(w, "%s  restarts  %d\n", progressLines(s, s.ExecsPerSecond), s.Restarts)
	if t := s.GuestTime; s.Executor == nativeExecutor {
		fmt.Fprintf(w, "  guests    %.0f%% kernel, %.0f%% executor, %.0f%% waiting, %.0f%% idle for the host\n",
			100*t.Kernel, 100*t.Executor, 100*t.Waiting, 100*t.Host)
	}
	if s.TimeoutsUnsaved > 0 {
		fmt.Fprintf(w, "  timeouts  %s counted and not saved: timeouts/ is full\n", count(s.TimeoutsUnsaved))
	}
	if s.Overflows > 0 {
		fmt.Fprintf(w, "  overflows %s calls filled KCOV's buffer, so the end of their coverage is missing\n",
			count(s.Overflows))
	}
	printGoals(w, s.Focus)
	if len(s.Unsaved) > 0 {
		fmt.Fprintf(w, "%d of the crashes are only counted: %v.\n", len(s.Unsaved), crash.ErrTooMany)
	}
	fmt.Fprintf(w, "All is saved in %s; the same command carries on from here.\n", workdir)
	fmt.Fprintf(w, "For the dashboard: longtail serve --workdir %s\n", workdir)
	if s.Crashes > 0 {
		fmt.Fprintf(w, "To see the crashes: longtail crash list --workdir %s\n", workdir)
	}
}
