package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"longtail/internal/crash"
	"longtail/internal/prog"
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

// reproState is a run's account of its reproductions.
type reproState struct {
	mu       sync.Mutex
	spent    time.Duration
	found    int
	progress map[int]repro.Progress
}

func (s *reproState) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func (s *reproState) fill(summary *Summary) {
	s.update(func() {
		summary.Reproduced, summary.ReproSeconds, summary.Reproducing = s.found, s.spent.Seconds(), []repro.Progress{}
		for _, index := range slices.Sorted(maps.Keys(s.progress)) {
			summary.Reproducing = append(summary.Reproducing, s.progress[index])
		}
	})
}

func isForRun(e queue.Entry) bool { return e.Type == queue.Crash && e.Attempts < MaxAttempts }

// mayReproduce reports whether a guest is among the share that can leave off fuzzing.
func (c *Campaign) mayReproduce(index int) bool {
	return (c.cfg.VMs-1-index)*100 < c.cfg.VMs*c.cfg.ReproShare
}

// HasTimeToReproduce reports whether reproducing has not had its share of the time.
func (c *Campaign) HasTimeToReproduce() (has bool) {
	run := c.started.Load()
	c.repros.update(func() {
		has = run != nil && !c.room.Paused() && c.repros.spent*100 <= run.elapsed()*time.Duration(c.cfg.VMs*c.cfg.ReproShare)
	})
	return has
}

// reproductionIsDue reports whether a crash waits, and its time has come.
func (c *Campaign) reproductionIsDue() bool {
	if c.cfg.SharedRepro {
		return len(c.errands) > 0
	}
	if c.titles.Load() == 0 || !c.HasTimeToReproduce() {
		return false
	}
	next, _ := c.queue.Peek(isForRun)
	return next != nil
}

// untilReproduction returns a context that ends when a guest is wanted for reproducing.
func (c *Campaign) untilReproduction(ctx context.Context, index int) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(time.Second); ctx.Err() == nil && c.mayReproduce(index); <-ticks {
			if c.reproductionIsDue() {
				stop()
			}
		}
	}()
	return ctx, stop
}

// reproduceNext works on the next crash of the queue, in the place of one guest.
func (c *Campaign) reproduceNext(ctx context.Context, guests *launcher, index int) error {
	if c.cfg.SharedRepro {
		c.runErrand(ctx, guests, index)
		return nil
	}
	var entry *queue.Entry
	err := c.Write(func() (err error) {
		entry, err = c.queue.Claim(fuzzWorker, fuzzLease, isForRun)
		return err
	})
	if entry == nil || err != nil {
		return err
	}
	// A failed attempt has been logged, and a lease that cannot be ended runs out.
	_ = Work(ctx, c.queue, *entry, fuzzLease, func() (string, error) {
		result, err := c.reproduce(ctx, guests, index, *entry)
		return OutcomeOf(result), err
	})
	return nil
}

func (c *Campaign) reproduce(ctx context.Context, guests *launcher, index int, entry queue.Entry) (repro.Result, error) {
	began, log, stage := time.Now(), c.cfg.Log, ""
	job := repro.Job{Attempts: 1, Budget: c.budgetFor(entry), Progress: func(p repro.Progress) {
		c.repros.update(func() { c.repros.progress[index] = p })
		if p.Stage != stage {
			stage = p.Stage
			log.Info("reproducing", "title", p.Title, "stage", stage)
		}
	}}
	job.OnCrash = c.NoteCrash
	if saved, err := c.crashes.Get(entry.Signature); err == nil {
		guests = c.guestsFor(cpusOf(saved), guests)
	}
	result, err := (&Runner{guests: guests, index: index}).ReproduceEntry(ctx, c.cfg.Target, c.crashes, entry, job)
	c.repros.update(func() {
		delete(c.repros.progress, index)
		c.repros.spent += time.Since(began)
		if result.Programs != nil && result.Stage >= repro.Measured {
			c.repros.found++
		}
	})
	switch {
	case ctx.Err() != nil:
	case err != nil || result.Programs == nil:
		log.Warn("no reproducer", "title", entry.Summary, "trials", result.Trials, "error", err)
	default:
		log.Warn("reproduced", "title", entry.Summary, "crashed", fmt.Sprintf("%d/%d", result.Crashed, result.Runs),
			"c", result.C != "", "seconds", int(time.Since(began).Seconds()))
	}
	return result, err
}

// While other crashes wait, a search gets time for little more than finding a reproducer and dropping its needless
// calls. Each later attempt gets more.
const hurriedBudget, leastBudget, budgetGrowth = 30 * time.Second, 3 * time.Minute, 4

// budgetFor keeps one search from taking the others' time, or much more than the run has to spare.
func (c *Campaign) budgetFor(entry queue.Entry) time.Duration {
	var spare time.Duration
	c.repros.update(func() {
		spare = c.started.Load().elapsed()*time.Duration(c.cfg.VMs*c.cfg.ReproShare)/100 - c.repros.spent
	})
	budget := max(spare, leastBudget)
	if other, _ := c.queue.Peek(isForRun); other != nil && other.Key != entry.Key && !repro.IsHang(entry.Summary) {
		budget = hurriedBudget * time.Duration(1+budgetGrowth*entry.Attempts)
	}
	return min(budget, ReproBudget)
}

// cpusOf returns how many CPUs the guest had in which a crash first showed, or 0.
func cpusOf(saved crash.Crash) int {
	var setup repro.Setup
	_ = json.Unmarshal([]byte(saved.Read(crash.SetupFile)), &setup)
	cpus, _ := strconv.Atoi(setup["cpus"])
	return cpus
}

// NoteCrash counts a crash of a trial among the run's Titles.
func (c *Campaign) NoteCrash(outcome repro.Outcome) {
	c.seen.LoadOrStore(outcome.Report.Title, *outcome.Report)
}

// OutcomeOf words a result for the queue.
func OutcomeOf(result repro.Result) string {
	if result.Programs == nil {
		return queue.Failed
	}
	return queue.Succeeded
}

// Work keeps up the lease of a claimed entry during an attempt, and records the outcome. An attempt
// that is interrupted does not count.
func Work(ctx context.Context, q queue.Queue, e queue.Entry, lease time.Duration, attempt func() (outcome string, err error)) error {
	working, stop := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for ticks := time.Tick(lease / 3); ; {
			select {
			case <-working.Done():
				return
			case <-ticks:
				_, _ = q.Renew(e.Key, e.Owner, lease)
			}
		}
	})
	outcome, err := attempt()
	stop()
	renewer.Wait()
	if err != nil {
		outcome = queue.Failed
	}
	var queueErr error
	if err != nil && ctx.Err() != nil {
		_, queueErr = q.Release(e.Key, e.Owner)
	} else {
		_, queueErr = q.Record(e.Key, e.Owner, outcome)
	}
	return errors.Join(err, queueErr)
}

// ReproduceEntry works on a crash of the queue. Each attempt starts from another of its logs.
func (r *Runner) ReproduceEntry(ctx context.Context, target *prog.Target, store *crash.Store, e queue.Entry, job repro.Job) (repro.Result, error) {
	saved, err := store.Get(e.Signature)
	if err == nil {
		job.Title = saved.Title
		job.History, err = repro.HistoryOf(target, saved, e.Attempts)
	}
	if err != nil {
		return repro.Result{}, err
	}
	result, _, err := r.Reproduce(ctx, store, job)
	return result, err
}
