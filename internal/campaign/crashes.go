package campaign

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/crash"
	"longtail/internal/exec"
	"longtail/internal/guests"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// crashLog saves a run's crashes and losses. It is safe for concurrent use.
type crashLog struct {
	store, losses *crash.Store
	queue         queue.Queue
	// write waits out a full disk.
	write func(func() error) error
	log   *slog.Logger

	// stored counts the titles in the workdir.
	stored  atomic.Int64
	unsaved unsavedCrashes
	// seen holds the first report of each title in this run.
	seen       sync.Map
	describers sync.WaitGroup

	noiseMu sync.Mutex
	noise   []string
}

func newCrashLog(workdir string, write func(func() error) error, log *slog.Logger) *crashLog {
	l := &crashLog{write: write, log: log}
	l.keepIn(workdir)
	return l
}

func (l *crashLog) keepIn(workdir string) {
	l.store = crash.NewStore(workdir)
	l.losses = crash.NewLossStore(workdir)
	l.queue = queue.Of(workdir)
}

// begin is for the start of a run, which may keep its crashes in another workdir.
func (l *crashLog) begin(otherWorkdir string, log *slog.Logger) {
	l.log = log
	if otherWorkdir != "" {
		l.keepIn(otherWorkdir)
	} else if l.stored.Load() > 0 {
		_ = l.queue.ReleaseAll(fuzzWorker)
		l.syncQueue()
	}
}

// record saves a loss. One that the config suppresses has no Title, and one past the limit no Dir.
func (l *crashLog) record(
	launcher *guests.Launcher, report *crash.Report, loss *exec.Loss, fuzzed time.Duration,
) (crash.Crash, error) {
	var saved crash.Crash
	addTo := func(store *crash.Store) error {
		return l.write(func() (err error) {
			saved, err = store.Add(report, guests.LogOf(loss), fuzzed)
			return err
		})
	}
	if !report.IsKernelFault() {
		err := addTo(l.losses)
		l.log.Warn("a guest was lost, through no fault of its kernel",
			"cause", report.Kind, "title", report.Title, "dir", saved.Dir)
		if errors.Is(err, crash.ErrTooMany) {
			return saved, nil
		}
		return saved, err
	}
	l.noteNoise(report.Title)
	if launcher.Suppresses(report, loss.Console) {
		l.log.Info("suppressed crash", "title", report.Title)
		return saved, nil
	}
	switch err := addTo(l.store); {
	case errors.Is(err, crash.ErrTooMany):
		l.log.Error("a crash is counted, but not saved", "title", report.Title, "error", err)
		l.unsaved.add(report.Title)
		saved = crash.Crash{Title: report.Title}
	case err != nil:
		return saved, err
	case saved.Count > 1:
		l.log.Info("known crash", "title", saved.Title, "count", saved.Count)
	default:
		l.announce(launcher, saved, *report)
	}
	l.seen.LoadOrStore(saved.Title, *report)
	return saved, nil
}

func (l *crashLog) announce(launcher *guests.Launcher, saved crash.Crash, report crash.Report) {
	l.stored.Add(1)
	l.syncQueue()
	l.log.Warn("new crash", "title", saved.Title, "dir", saved.Dir)
	l.describers.Go(func() {
		if err := l.write(func() error { return launcher.Describe(saved, report) }); err != nil {
			l.log.Warn("a crash could not be described", "error", err)
		}
	})
}

// noteTrial counts a crash that has shown while another was being reproduced.
func (l *crashLog) noteTrial(outcome repro.Outcome) {
	l.seen.LoadOrStore(outcome.Report.Title, *outcome.Report)
}

// syncQueue only warns: fuzzing can go on without the queue.
func (l *crashLog) syncQueue() {
	if _, err := l.queue.Sync(); err != nil {
		l.log.Warn("crashes cannot be queued for reproducing", "error", err)
	}
}

func (l *crashLog) hasSeen(title string) bool {
	_, seen := l.seen.Load(title)
	return seen
}

func (l *crashLog) firstReport(title string) crash.Report {
	report, _ := l.seen.Load(title)
	return report.(crash.Report)
}

func (l *crashLog) titles() (titles []string) {
	for title := range l.seen.Range {
		titles = append(titles, title.(string))
	}
	slices.Sort(titles)
	return titles
}

// knownNoise returns the titles of the data races and leaks that need not end a guest again.
func (l *crashLog) knownNoise() []string {
	l.noiseMu.Lock()
	defer l.noiseMu.Unlock()
	return slices.Clone(l.noise)
}

func (l *crashLog) noteNoise(title string) {
	l.noiseMu.Lock()
	defer l.noiseMu.Unlock()
	if (crash.IsDataRace(title) || crash.IsLeak(title)) && !slices.Contains(l.noise, title) {
		l.noise = append(l.noise, title)
	}
}
