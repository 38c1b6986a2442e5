package qemu

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"longtail/internal/hostdeps"
	"longtail/internal/vm"
)

// board is what differs between the architectures.
type board struct {
	qemu          hostdeps.Dep
	args, cmdline []string
	sample        func(m *monitor, cpu int) vm.Sample
	hasNMI        bool
	// terminal is the guest's name for what terminalArgs adds.
	terminal     string
	terminalArgs []string
}

var pc = board{
	qemu: hostdeps.Dep{Name: "qemu-system-x86_64", Package: "qemu-system-x86"},
	// A busy host makes the guest's timers look broken, and the next clock is far slower to read.
	cmdline:      []string{"console=ttyS0", "earlyprintk=serial", "tsc=reliable", "no_timer_check"},
	sample:       samplePC,
	hasNMI:       true,
	terminal:     "/dev/ttyS1",
	terminalArgs: []string{"-serial", "chardev:port"},
}

var virt = board{
	qemu: hostdeps.Dep{Name: "qemu-system-aarch64", Package: "qemu-system-arm"},
	// Newer CPUs authenticate pointers, which is very slow to emulate. Version 2 of the GIC serves only 8 CPUs.
	args:         []string{"-machine", "virt,gic-version=3", "-cpu", "cortex-a57"},
	cmdline:      []string{"console=ttyAMA0", "earlycon"},
	sample:       sampleVirt,
	terminal:     "/dev/hvc0",
	terminalArgs: []string{"-device", "virtio-serial-pci", "-device", "virtconsole,chardev=port"},
}

// IsForeign reports whether the guest has another architecture than the host, and so can only be emulated.
func (cfg Config) IsForeign() bool { return cfg.Arch == "arm64" }

// TerminalDevice returns the guest's end of Guest.Port, if it is WithTerminal.
func (cfg Config) TerminalDevice() string { return cfg.board().terminal }

func (cfg Config) board() board {
	if cfg.IsForeign() {
		return virt
	}
	return pc
}

var register = regexp.MustCompile(`\b([A-Z][A-Z0-9]+)=([0-9a-f]+)`)

// registers reads QEMU's dump of a CPU, up to the first line that starts with end.
func (m *monitor) registers(cpu int, end string) (text string, values map[string]uint64) {
	text, _, _ = strings.Cut(m.human(cpu, "info registers"), "\n"+end)
	values = map[string]uint64{}
	for _, match := range register.FindAllStringSubmatch(text, -1) {
		values[match[1]], _ = strconv.ParseUint(match[2], 16, 64)
	}
	return strings.TrimSpace(text), values
}

// samplePC reads the text of x86_cpu_dump_state in QEMU's target/i386/cpu-dump.c.
func samplePC(m *monitor, cpu int) vm.Sample {
	const interruptFlag = 1 << 9
	text, values := m.registers(cpu, "ES =")
	s := vm.Sample{
		Registers: text, Stack: []uint64{values["RIP"]}, StackPointer: values["RSP"],
		InKernel: values["CPL"] == 0, Halted: values["HLT"] != 0, Interruptible: values["RFL"]&interruptFlag != 0,
	}
	if s.InKernel {
		code, _ := m.words(cpu, values["RIP"])
		top, _ := m.words(cpu, values["RSP"])
		s.Stack = append(s.Stack, hiddenCaller(code, top, values["RBP"])...)
	}
	m.unwind(cpu, &s, values["RBP"])
	return s
}

// sampleVirt reads the text of aarch64_cpu_dump_state in QEMU's target/arm/cpu.c. That does not say
// whether the CPU is halted, which it is if it has just passed a WFI. Masked interrupts end that too.
func sampleVirt(m *monitor, cpu int) vm.Sample {
	const exceptionLevel, interruptMask, wfi = 3 << 2, 1 << 7, "0xd503207f"
	text, values := m.registers(cpu, "Q00=")
	s := vm.Sample{Registers: text, Stack: []uint64{values["PC"]}, StackPointer: values["SP"]}
	s.InKernel = values["PSTATE"]&exceptionLevel != 0
	s.Halted = strings.Contains(m.human(cpu, fmt.Sprintf("x/1wx %#x", values["PC"]-4)), wfi)
	s.Interruptible = s.Halted || values["PSTATE"]&interruptMask == 0
	m.unwind(cpu, &s, values["X29"])
	return s
}
