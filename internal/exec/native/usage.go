package native

import (
	"sync/atomic"
	"time"
)

// Usage adds up where guests spend their time, from samples that the host takes at each poll.
type Usage struct {
	spent [activities]atomic.Int64
}

// sample splits some time among the procs that want the CPU. Only if none does is it spent waiting.
func (u *Usage) sample(procs []*proc, passed time.Duration) {
	if u == nil {
		return
	}
	var counts [activities]int64
	for _, p := range procs {
		counts[atomic.LoadUint32(&p.counters.activity)%activities]++
	}
	switch busy := counts[activityCall] + counts[activityExecutor]; {
	case busy > 0:
		u.spent[activityCall].Add(int64(passed) * counts[activityCall] / busy)
		u.spent[activityExecutor].Add(int64(passed) * counts[activityExecutor] / busy)
	case counts[activityWaiting] > 0:
		u.spent[activityWaiting].Add(int64(passed))
	default:
		u.spent[activityStarved].Add(int64(passed))
	}
}

// Shares splits the guests' running time into fractions that add up to 1.
type Shares struct {
	// Kernel is time inside the programs' calls.
	Kernel float64 `json:"kernel"`
	// Executor is all else that the guest does: decoding, resetting, forking.
	Executor float64 `json:"executor"`
	// Waiting is time with every call asleep, and Host is time with no program to run.
	Waiting float64 `json:"waiting"`
	Host    float64 `json:"host"`
}

// Shares returns the split so far.
func (u *Usage) Shares() Shares {
	total := 1.0
	var spent [activities]float64
	for i := range spent {
		spent[i] = float64(u.spent[i].Load())
		total += spent[i]
	}
	return Shares{
		spent[activityCall] / total, spent[activityExecutor] / total, spent[activityWaiting] / total,
		spent[activityStarved] / total,
	}
}
