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
	panel := fmt.Sprintf("\n%s  guests    %d of %d fuzzing, %s, %d restarts\n",
		progressLines(s, fmt.Sprintf("%.0f a second now", rate)), s.VMsUp, s.VMs, s.Accel, s.Restarts)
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

func progressLines(s *campaign.Summary, rate string) string {
	coverage := count(s.Coverage) + " kernel blocks reached"
	if s.Feedback == "errno" {
		coverage = "none: the kernel has no KCOV, so only errnos guide the fuzzer"
	}
	corpus := count(s.Corpus) + " programs kept"
	if s.Corpus == 0 && s.Feedback == "off" {
		corpus = "empty: no program is kept with --feedback off"
	} else if s.Corpus == 0 {
		corpus = "empty so far: a program is kept once its new coverage has shown again in a second run"
	}
	return fmt.Sprintf("  time      %v\n  execs     %s programs run, %s\n  coverage  %s\n  corpus    %s\n"+
		"  calls     %s of the %s enabled have succeeded\n  crashes   %d\n",
		time.Duration(s.Seconds)*time.Second, count(s.Execs), rate, coverage, corpus,
		count(s.CallsSucceeded), count(s.CallsEnabled), s.Crashes)
}

// timeSpent leaves out what rounds to nothing.
func timeSpent(s *campaign.Summary) string {
	var parts []string
	for _, activity := range campaign.Activities {
		if share := 100 * s.GuestSeconds[activity.Key] / (s.RunSeconds * float64(s.VMs)); share > 0.5 {
			parts = append(parts, fmt.Sprintf("%.0f%% %s", share, activity.Label))
		}
	}
	return strings.Join(parts, ", ")
}

func printSummary(w io.Writer, s *campaign.Summary, workdir string) {
	fmt.Fprint(w, progressLines(s, fmt.Sprintf("%.0f a second on average", s.ExecsPerSecond)))
	fmt.Fprintf(w, "  restarts  %d\n  guests    %s\n", s.Restarts, timeSpent(s))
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
