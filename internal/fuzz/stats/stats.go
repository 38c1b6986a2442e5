// Package stats counts what a run does, for its users. Nothing in the loop reads it.
package stats

import (
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"longtail/internal/exec"
	"longtail/internal/prog"
)

// Counters is safe for concurrent use.
type Counters struct {
	// Execs, Calls, Timeouts and Overflows are kept by Observe.
	Execs, Calls, Timeouts, Overflows atomic.Int64
	// Skipped counts the calls that were left out of programs, since they would repeat a crash.
	Skipped atomic.Int64

	byCall     []callCounters
	byStrategy map[string]*StrategyCounters
}

type callCounters struct {
	execs, succeeded atomic.Int64

	mu     sync.Mutex
	errnos map[string]int64
}

// StrategyCounters counts for one strategy.
type StrategyCounters struct {
	Execs, Blocks, Edges, Nanoseconds atomic.Int64
}

// New returns counters that carry on from the calls' earlier counts.
func New(target *prog.Target, earlier map[string]Call, strategies []string) *Counters {
	c := &Counters{byCall: make([]callCounters, len(target.Syscalls)), byStrategy: map[string]*StrategyCounters{}}
	for name, counts := range earlier {
		if call := target.Syscall(name); call != nil {
			own := &c.byCall[call.ID]
			own.execs.Store(counts.Execs)
			own.succeeded.Store(counts.Succeeded)
			own.errnos = maps.Clone(counts.Errnos)
		}
	}
	for _, name := range strategies {
		c.byStrategy[name] = &StrategyCounters{}
	}
	return c
}

// Strategy returns the counters of one that New was given.
func (c *Counters) Strategy(name string) *StrategyCounters { return c.byStrategy[name] }

// Observe counts a program that has run.
func (c *Counters) Observe(p *prog.Prog, result *exec.Result) {
	c.Execs.Add(1)
	c.Calls.Add(int64(len(p.Calls)))
	if result.Status == exec.TimedOut {
		c.Timeouts.Add(1)
	}
	for i := range result.Calls {
		call, own := &result.Calls[i], &c.byCall[p.Calls[i].Meta.ID]
		if call.Started {
			own.execs.Add(1)
		}
		if call.Overflowed {
			c.Overflows.Add(1)
		}
		if call.Succeeded() {
			own.succeeded.Add(1)
		} else if call.Finished && own.succeeded.Load() == 0 {
			own.noteError(call.Failure())
		}
	}
}

// A guest can answer with any of 4,095 errnos.
const maxErrnos = 16

func (c *callCounters) noteError(errno int) {
	name := exec.ErrnoName(errno)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.errnos == nil {
		c.errnos = map[string]int64{}
	}
	if len(c.errnos) < maxErrnos || c.errnos[name] > 0 {
		c.errnos[name]++
	}
}

// Call returns a call's executions and errors.
func (c *Counters) Call(call *prog.Syscall) Call {
	own := &c.byCall[call.ID]
	own.mu.Lock()
	defer own.mu.Unlock()
	return Call{Execs: own.execs.Load(), Succeeded: own.succeeded.Load(), Errnos: maps.Clone(own.errnos)}
}

// HasSucceeded reports whether a call ever has.
func (c *Counters) HasSucceeded(call *prog.Syscall) bool {
	return c.byCall[call.ID].succeeded.Load() > 0
}

// Strategies returns the counts by name.
func (c *Counters) Strategies() map[string]Strategy {
	all := map[string]Strategy{}
	for name, own := range c.byStrategy {
		all[name] = Strategy{
			Execs: own.Execs.Load(), Blocks: own.Blocks.Load(), Edges: own.Edges.Load(),
			Seconds: time.Duration(own.Nanoseconds.Load()).Seconds(),
		}
	}
	return all
}
