package vm

import "slices"

// StackBytes is the size of a kernel's stack with KASAN, and twice that without.
const StackBytes = 32 << 10

// State is what QEMU says of a guest that has gone silent.
type State struct {
	// HostProblem says why QEMU is not running the guest, if that is no doing of the guest's.
	HostProblem string
	// Misemulated is set if the crash on the console is shown to be the emulator's doing.
	Misemulated bool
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

func (s Sample) isBusyInKernel() bool { return s.InKernel && (!s.Halted || !s.Interruptible) }

// IsSameTask goes by the stack, of which a task seldom uses more than a quarter.
func (s Sample) IsSameTask(other Sample) bool {
	distance := max(s.StackPointer, other.StackPointer) - min(s.StackPointer, other.StackPointer)
	return s.isBusyInKernel() && other.isBusyInKernel() && distance < StackBytes/4
}

// Stuck returns a CPU that one task keeps in the kernel, and the samples of that task. A task that
// can be preempted is missing from a few. The CPU is -1 if there is none.
func (s *State) Stuck() (cpu int, task []Sample) {
	for cpu, samples := range s.CPUs {
		for _, candidate := range samples {
			task = slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return !s.IsSameTask(candidate) })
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
