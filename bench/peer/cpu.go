package main

import (
	"strings"

	"github.com/prometheus/procfs"
)

// cpuUse holds the seconds that each process of a fuzzer had used when it was first and last seen.
type cpuUse map[int]*processUse

type processUse struct {
	qemu        bool
	first, last float64
}

// sample reads a process and its children. Those of the first sample count only from then on.
func (u cpuUse) sample(pid int) {
	isFirst := len(u) == 0
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		stat, err := process.Stat()
		if err != nil || stat.PID != pid && stat.PPID != pid {
			continue
		}
		if u[stat.PID] == nil {
			u[stat.PID] = &processUse{qemu: strings.HasPrefix(stat.Comm, "qemu")}
		}
		u[stat.PID].last = stat.CPUTime()
		if isFirst {
			u[stat.PID].first = stat.CPUTime()
		}
	}
}

func (u cpuUse) hostShare() float64 {
	var host, total float64
	for _, p := range u {
		total += p.last - p.first
		if !p.qemu {
			host += p.last - p.first
		}
	}
	return host / total
}
