package campaign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"longtail/internal/guests"
	"longtail/internal/repro"
	"longtail/internal/repro/queue"
)

// ReproBudget bounds the search for one reproducer, unless the user gives another.
const ReproBudget = 10 * time.Minute

const (
	// Only one run has a workdir at a time, so a lease of this name at its start is a dead one's.
	fuzzWorker = "fuzz"
	fuzzLease  = 2 * time.Minute
	// MaxAttempts is the number of failures after which a crash is left to 'longtail repro'.
	MaxAttempts = 3
)

// reproducer gives a share of a run's guests, and of their time, to its crashes.
type reproducer struct {
	campaign *Campaign
	// assigned holds the crashes that the fleet wants reproduced.
	assigned chan assignment

	mu       sync.Mutex
	spent    time.Duration
	found    int
	progress map[int]repro.Progress
}

type assignment struct {
	entry queue.Entry
	done  chan<- error
}

func (r *reproducer) fill(summary *Summary) {
	r.mu.Lock()
	defer r.mu.Unlock()
	summary.Reproduced = r.found
	summary.ReproSeconds = r.spent.Seconds()
	summary.Reproducing = []repro.Progress{}
	for _, index := range slices.Sorted(maps.Keys(r.progress)) {
		summary.Reproducing = append(summary.Reproducing, r.progress[index])
	}
}

// mayUse reports whether a guest is among the share that can leave off fuzzing.
func (r *reproducer) mayUse(index int) bool {
	cfg := &r.campaign.cfg
	return (cfg.VMs-1-index)*100 < cfg.VMs*cfg.ReproShare
}

// spare returns what is left of the share of the time. It is below 0 after a search that has overrun.
func (r *reproducer) spare() time.Duration {
	c := r.campaign
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.cfg.shareOf(c.started.Load().elapsed(), c.cfg.ReproShare) - r.spent
}

func (r *reproducer) hasTime() bool {
	return r.campaign.started.Load() != nil && !r.campaign.room.Paused() && (r.spare() >= 0 || r.isEnding())
}

// isEnding holds for the last tenth of a timed run. A crash that is found then has no time left for a reproducer,
// so those that have had no attempt go before more fuzzing.
func (r *reproducer) isEnding() bool {
	c := r.campaign
	return c.cfg.Duration > 0 && !c.cfg.InFleet && c.started.Load().elapsed() > c.cfg.Duration/10*9
}

// Each trial of a hang waits for the kernel's watchdog, so one search costs as much as ten of other crashes.
// It waits until this much time has been saved up.
const leastForHang = 3 * time.Minute

func (r *reproducer) canAfford(e queue.Entry) bool {
	isOpen := e.Type == queue.Crash && e.Attempts < MaxAttempts && (e.Attempts == 0 || r.spare() >= 0)
	return isOpen && (!repro.IsHang(e.Summary) || r.spare() >= leastForHang)
}

// isDue reports whether a crash waits for a guest, and its time has come.
func (r *reproducer) isDue(index int) bool {
	c := r.campaign
	switch {
	case !r.mayUse(index):
		return false
	case c.cfg.InFleet:
		return len(r.assigned) > 0
	case c.crashes.stored.Load() == 0 || !r.hasTime():
		return false
	}
	next, _ := c.crashes.queue.Peek(r.canAfford)
	return next != nil
}

// untilDue returns a context that ends when a guest is wanted for reproducing.
func (r *reproducer) untilDue(ctx context.Context, index int) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil && r.mayUse(index); <-ticks {
			if r.isDue(index) {
				stop()
			}
		}
	}()
	return ctx, stop
}

// workOnNext takes the next crash of the queue, in the place of one guest.
func (r *reproducer) workOnNext(ctx context.Context, launcher *guests.Launcher, index int) error {
	crashes := r.campaign.crashes
	if r.campaign.cfg.InFleet {
		select {
		case next := <-r.assigned:
			_, err := r.search(ctx, launcher, index, next.entry)
			crashes.syncQueue()
			next.done <- err
		default:
		}
		return nil
	}
	var entry *queue.Entry
	err := crashes.write(func() (err error) {
		entry, err = crashes.queue.Claim(fuzzWorker, fuzzLease, r.canAfford)
		return err
	})
	if entry == nil || err != nil {
		return err
	}
	// A failed attempt has been logged, and a lease that cannot be ended runs out.
	_ = crashes.queue.Work(ctx, *entry, fuzzLease, func() (string, error) {
		return r.search(ctx, launcher, index, *entry)
	})
	return nil
}

// A search that has used up its budget still measures its reproducer and confirms the C form. With this much
// more gone it is cut off, and the next attempt carries on from the stage that it has saved.
const overtime = 3 * time.Minute

// search returns the outcome for the queue.
func (r *reproducer) search(
	parent context.Context, launcher *guests.Launcher, index int, entry queue.Entry,
) (string, error) {
	c, began := r.campaign, time.Now()
	job := repro.Job{Attempts: 1, Budget: r.budgetFor(entry), OnCrash: c.crashes.noteTrial, Fuzzed: c.fuzzed()}
	job.Progress = func(p repro.Progress) { r.show(index, p) }
	ctx, stop := context.WithTimeout(parent, job.Budget+overtime)
	defer stop()
	result, err := r.runnerFor(entry.Signature, launcher, index).ReproduceEntry(ctx, c.cfg.Target,
		c.crashes.store, entry, job)
	r.mu.Lock()
	delete(r.progress, index)
	r.spent += time.Since(began)
	if result.Programs != nil && result.Stage >= repro.Measured {
		r.found++
	}
	r.mu.Unlock()
	log := c.cfg.Log
	switch {
	case parent.Err() != nil:
	case errors.Is(err, context.DeadlineExceeded):
		log.Warn("the search for a reproducer has had its time, and goes on later", "title", entry.Summary)
		return queue.Failed, nil
	case err != nil || result.Programs == nil:
		log.Warn("no reproducer", "title", entry.Summary, "trials", result.Trials, "error", err)
	default:
		log.Warn("reproduced", "title", entry.Summary, "crashed", fmt.Sprintf("%d/%d", result.Crashed, result.Runs),
			"c", result.C != "", "seconds", int(time.Since(began).Seconds()))
	}
	if result.Programs == nil {
		return queue.Failed, err
	}
	return queue.Succeeded, err
}

// runnerFor gives a crash a guest with as many CPUs as the one in which it first showed.
func (r *reproducer) runnerFor(id string, usual *guests.Launcher, index int) *guests.Runner {
	saved, _ := r.campaign.crashes.store.Get(id)
	setup, _ := repro.SetupOf(saved)
	cpus, _ := strconv.Atoi(setup["cpus"])
	return r.campaign.races.launcherFor(cpus, usual).Runner(index)
}

func (r *reproducer) show(index int, p repro.Progress) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.progress == nil {
		r.progress = map[int]repro.Progress{}
	}
	if p.Stage != r.progress[index].Stage {
		r.campaign.cfg.Log.Info("reproducing", "title", p.Title, "stage", p.Stage)
	}
	r.progress[index] = p
}

// While other crashes wait, a search gets time for little more than finding a reproducer and dropping its needless
// calls. Each later attempt gets more.
const hurriedBudget, leastBudget, budgetGrowth = 30 * time.Second, 3 * time.Minute, 4

// budgetFor keeps one search from taking the others' time, or much more than the run has to spare.
func (r *reproducer) budgetFor(entry queue.Entry) time.Duration {
	budget := max(r.spare(), leastBudget)
	other, _ := r.campaign.crashes.queue.Peek(r.canAfford)
	if other != nil && other.Key != entry.Key && !repro.IsHang(entry.Summary) {
		budget = hurriedBudget * time.Duration(1+budgetGrowth*entry.Attempts)
	}
	return min(budget, ReproBudget)
}
