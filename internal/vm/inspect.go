package vm

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// State is what QEMU says of a guest that has gone silent.
type State struct {
	// HostProblem says why QEMU is not running the guest, if that is no doing of the guest's.
	HostProblem string
	// Reset is set if the guest has reset or switched off its machine.
	Reset bool
	// CPUs holds a few samples of each CPU.
	CPUs [][]Sample
}

// Sample is one CPU at one moment.
type Sample struct {
	Registers                       string
	InKernel, Halted, Interruptible bool
	// Stack starts with the instruction pointer. Without frame pointers it has little else.
	Stack []uint64
}

const (
	samples        = 5
	sampleInterval = 100 * time.Millisecond
	inspectTimeout = 10 * time.Second
	// A kernel's stack is this long with KASAN, and half of it without.
	stackBytes = 32 << 10
	maxFrames  = 64
)

// StuckCPU returns a CPU that was in the kernel and not idle in every sample, or -1.
func (s *State) StuckCPU() int {
	return slices.IndexFunc(s.CPUs, func(samples []Sample) bool {
		return !slices.ContainsFunc(samples, func(s Sample) bool { return !s.InKernel || s.Halted && s.Interruptible })
	})
}

// MayYetReport reports whether the kernel spins with its interrupts on, so that its watchdogs will notice.
func (s *State) MayYetReport() bool {
	cpu := s.StuckCPU()
	return cpu >= 0 && slices.ContainsFunc(s.CPUs[cpu], func(s Sample) bool { return s.Interruptible })
}

// InspectIfSilent returns nil if the kernel has begun a report of its own.
func (g *Guest) InspectIfSilent() *State {
	select {
	case <-g.Console.Alarm():
		return nil
	default:
		return g.Inspect()
	}
}

// Inspect examines the guest, and lets it go on.
func (g *Guest) Inspect() *State {
	state := &State{CPUs: make([][]Sample, g.cfg.CPUs)}
	err := g.withMonitor(inspectTimeout, func(m *monitor) {
		if status := m.status("query-status"); status != "running" && m.err == nil {
			state.HostProblem = "QEMU has stopped the guest: " + status
		}
		for i := 0; i < samples && m.err == nil && state.HostProblem == ""; i++ {
			m.call("stop", object{}, nil)
			for cpu := range state.CPUs {
				state.CPUs[cpu] = append(state.CPUs[cpu], g.cfg.machine().sample(m, cpu))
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
		return &State{HostProblem: "QEMU does not answer"}
	}
	switch {
	case g.exitErr != nil:
		return &State{HostProblem: fmt.Sprintf("QEMU ended (%v) %s", g.exitErr, g.Complaints())}
	case strings.Contains(g.Complaints(), "terminating on signal"):
		return &State{HostProblem: "QEMU was told to end"}
	}
	return &State{Reset: true}
}
