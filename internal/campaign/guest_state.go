package campaign

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/exec/native"
)

// Guest is what one of a run's guests, and those that have replaced it, have done.
type Guest struct {
	Index int `json:"index"`
	// State is "booting", "fuzzing", "reproducing" or "stopped".
	State    string    `json:"state"`
	Since    time.Time `json:"since"`
	Execs    int64     `json:"execs"`
	Restarts int       `json:"restarts"`
	// LastLoss is the title with which it last went down.
	LastLoss string `json:"last_loss,omitempty"`
}

// What a guest can be doing.
const booting, fuzzing, racing, reproducing, stopped = "booting", "fuzzing", "racing", "reproducing", "stopped"

// Activity is a part of the guests' time.
type Activity struct {
	// Key is its name in Summary.GuestSeconds.
	Key, Label, About string
}

// Activities lists all that the guests' time goes to.
var Activities = []Activity{
	{"kernel", "in programs' calls", "the kernel runs the calls that are being fuzzed"},
	{"executor", "in the executor", "reading programs, and undoing what each has left behind"},
	{"waiting", "asleep in calls", "every running program waits in a call"},
	{"idle", "with no program to run", "the host had none ready, or the run was paused"},
	{fuzzing, "fuzzing", "syzkaller's executor does not say how this time is split"},
	{racing, "racing on two CPUs", "a guest with two CPUs runs stored calls at the same moment"},
	{reproducing, "reproducing crashes", "looking for a reproducer, making it small and confirming it"},
	{booting, "starting guests", "after a crash, and every few minutes for a clean kernel"},
	{stopped, "stopped", "a guest had ended before the run did"},
}

type guestState struct {
	execs atomic.Int64

	mu       sync.Mutex
	shown    Guest
	activity string
	// spent covers the run up to since, when activity began.
	spent map[string]time.Duration
	since time.Duration
}

// enter takes the time that the run has lasted.
func (g *guestState) enter(activity string, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.spent == nil {
		g.spent = map[string]time.Duration{}
	}
	g.spent[cmp.Or(g.activity, booting)] += now - g.since
	g.activity = activity
	g.since = now
	g.shown.Since = time.Now()
}

func (g *guestState) addTime(seconds map[string]float64, now time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for activity, spent := range g.spent {
		seconds[activity] += spent.Seconds()
	}
	seconds[cmp.Or(g.activity, booting)] += max(now-g.since, 0).Seconds()
}

// guestSeconds splits the time of all guests by Activities.
func guestSeconds(all []guestState, now time.Duration, shares native.Shares) map[string]float64 {
	seconds := map[string]float64{}
	for i := range all {
		all[i].addTime(seconds, now)
	}
	if shares == (native.Shares{}) {
		return seconds
	}
	whole := seconds[fuzzing]
	delete(seconds, fuzzing)
	seconds["kernel"] = whole * shares.Kernel
	seconds["executor"] = whole * shares.Executor
	seconds["waiting"] = whole * shares.Waiting
	seconds["idle"] = whole * shares.Host
	return seconds
}

func (g *guestState) noteLoss(title string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shown.Restarts++
	g.shown.LastLoss = title
}

func (g *guestState) snapshot() Guest {
	g.mu.Lock()
	defer g.mu.Unlock()
	shown := g.shown
	shown.Execs = g.execs.Load()
	shown.State = cmp.Or(g.activity, booting)
	if g.activity == racing {
		shown.State = fuzzing
	}
	return shown
}
