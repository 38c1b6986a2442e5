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
	// Backtrace is what the kernel has printed for an NMI that was sent to a stuck CPU.
	Backtrace string
}

// Sample is one CPU at one moment.
type Sample struct {
	Registers                       string
	InKernel, Halted, Interruptible bool
	StackPointer                    uint64
	// Stack starts with the instruction pointer. Without frame pointers it has little else.
	Stack []uint64
}

const (
	samples        = 9
	sampleInterval = 50 * time.Millisecond
	inspectTimeout = 10 * time.Second
	// A kernel's stack is this long with KASAN, and half of it without.
	stackBytes = 32 << 10
	maxFrames  = 64
)

func (s Sample) isBusyInKernel() bool { return s.InKernel && (!s.Halted || !s.Interruptible) }

// isSameTask goes by the stack, of which a task seldom uses more than a quarter.
func (s Sample) isSameTask(other Sample) bool {
	distance := max(s.StackPointer, other.StackPointer) - min(s.StackPointer, other.StackPointer)
	return s.isBusyInKernel() && other.isBusyInKernel() && distance < stackBytes/4
}

// Stuck returns a CPU that one task keeps in the kernel, and the samples of that task. A task that
// can be preempted is missing from a few. The CPU is -1 if there is none.
func (s *State) Stuck() (cpu int, task []Sample) {
	for cpu, samples := range s.CPUs {
		for _, candidate := range samples {
			task = slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return !s.isSameTask(candidate) })
			if 3*len(task) >= 2*len(samples) {
				return cpu, task
			}
		}
	}
	return -1, nil
}

// MayYetReport reports whether any CPU takes interrupts, by which the kernel's watchdogs run.
func (s *State) MayYetReport() bool {
	return slices.ContainsFunc(slices.Concat(s.CPUs...), func(s Sample) bool { return s.Interruptible })
}

// IsIdle reports whether the CPUs were seen, and mostly had nothing to do.
func (s *State) IsIdle() bool {
	all := slices.Concat(s.CPUs...)
	busy := slices.DeleteFunc(slices.Clone(all), func(s Sample) bool { return s.Halted })
	return len(all) > 0 && 2*len(busy) < len(s.CPUs[0])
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

// Examine is the last look at a guest that is lost, and may end it. It returns the console as the guest left it.
func (g *Guest) Examine() (console string, state *State) {
	state = g.Inspect()
	console = g.Console.Text()
	if cpu, task := state.Stuck(); cpu >= 0 && g.cfg.machine().hasNMI {
		g.Console.Mark()
		if g.interrupt(cpu, task[0]) == nil {
			AwaitReport(g.exited)
			state.Backtrace = g.Console.SinceMark()
		}
	}
	return console, state
}

// interrupt sends an NMI while a task has the CPU. The kernel then panics and unwinds its own stack,
// which needs neither frame pointers nor a vmlinux.
func (g *Guest) interrupt(cpu int, task Sample) error {
	return g.withMonitor(inspectTimeout, func(m *monitor) {
		for sent, tries := false, 0; !sent && tries < samples; tries++ {
			time.Sleep(sampleInterval)
			m.call("stop", object{}, nil)
			if sent = g.cfg.machine().sample(m, cpu).isSameTask(task); sent {
				m.call("inject-nmi", object{}, nil)
			}
			m.call("cont", object{}, nil)
		}
	})
}
