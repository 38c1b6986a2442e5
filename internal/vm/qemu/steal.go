package qemu

import (
	"encoding/json"
	"fmt"
	"os"
	"time"
)

// Stolen returns how long the guest's CPUs have waited for the host's, on average. A guest's clock runs
// on meanwhile. It is 0 if the host's kernel does not keep count.
func (g *Guest) Stolen() (stolen time.Duration) {
	if g.cpuThreads == nil {
		g.cpuThreads = []cpuThread{}
		_ = g.withMonitor(inspectTimeout, func(m *monitor) {
			_ = json.Unmarshal(m.call("query-cpus-fast", object{}, nil), &g.cpuThreads)
		})
	}
	for _, thread := range g.cpuThreads {
		// See the kernel's Documentation/scheduler/sched-stats.rst.
		var running, waiting time.Duration
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%d/schedstat", g.process.Pid, thread.ID))
		_, _ = fmt.Sscan(string(text), &running, &waiting)
		stolen += waiting / time.Duration(len(g.cpuThreads))
	}
	return stolen
}

// Now reads a clock that stands still while a busy host keeps the guest from running.
func (g *Guest) Now() time.Time { return time.Now().Add(-g.Stolen()) }

type cpuThread struct {
	ID int `json:"thread-id"`
}
