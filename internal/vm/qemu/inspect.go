package qemu

import (
	"fmt"
	"strings"
	"time"

	"longtail/internal/vm"
)

const (
	samples        = 9
	sampleInterval = 50 * time.Millisecond
	inspectTimeout = 10 * time.Second
	maxFrames      = 64
)

// Inspect examines the guest, and lets it go on.
func (g *Guest) Inspect() *vm.State {
	state := &vm.State{CPUs: make([][]vm.Sample, g.cfg.CPUs)}
	err := g.withMonitor(inspectTimeout, func(m *monitor) {
		if status := m.status("query-status"); status != "running" && m.err == nil {
			state.HostProblem = "QEMU has stopped the guest: " + status
		}
		for i := 0; i < samples && m.err == nil && state.HostProblem == ""; i++ {
			m.call("stop", object{}, nil)
			for cpu := range state.CPUs {
				state.CPUs[cpu] = append(state.CPUs[cpu], g.cfg.board().sample(m, cpu))
			}
			m.call("cont", object{}, nil)
			time.Sleep(sampleInterval)
		}
	})
	if err == nil {
		return state
	}
	select {
	case <-g.exited:
	case <-time.After(time.Second):
		return &vm.State{HostProblem: "QEMU does not answer"}
	}
	switch {
	case g.exitErr != nil:
		return &vm.State{HostProblem: fmt.Sprintf("QEMU ended (%v) %s", g.exitErr, g.Complaints())}
	case strings.Contains(g.Complaints(), "terminating on signal"):
		return &vm.State{HostProblem: "QEMU was told to end"}
	}
	return &vm.State{Reset: true}
}

// Examine implements vm.Machine.
func (g *Guest) Examine() (console string, state *vm.State) {
	state = g.Inspect()
	console = g.console.Text()
	state.Misemulated = g.cfg.ranStaleCode(console)
	if cpu, task := state.Stuck(); cpu >= 0 && g.cfg.board().hasNMI {
		g.console.Mark()
		if g.interrupt(cpu, task[0]) == nil {
			vm.AwaitReport(g.exited)
			state.Backtrace = g.console.SinceMark()
		}
	}
	return console, state
}

// interrupt sends an NMI while a task has the CPU. The kernel then panics and unwinds its own stack,
// which needs neither frame pointers nor a vmlinux.
func (g *Guest) interrupt(cpu int, task vm.Sample) error {
	return g.withMonitor(inspectTimeout, func(m *monitor) {
		for sent, tries := false, 0; !sent && tries < samples; tries++ {
			time.Sleep(sampleInterval)
			m.call("stop", object{}, nil)
			sent = g.cfg.board().sample(m, cpu).IsSameTask(task)
			if sent {
				m.call("inject-nmi", object{}, nil)
			}
			m.call("cont", object{}, nil)
		}
	})
}

// Pause stops the guest's CPUs, until a debugger lets them go on.
func (g *Guest) Pause() error {
	return g.withMonitor(inspectTimeout, func(m *monitor) { m.call("stop", object{}, nil) })
}
