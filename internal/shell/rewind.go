package shell

import (
	"fmt"
	"strings"
)

// savedRegisters has the order of struct pt_regs, whose type a kernel's debug information may lack.
// Those with no name are left as they are.
var savedRegisters = []string{
	"r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx", "rsi", "rdi",
	"", "rip", "", "", "rsp",
}

// rewindScript puts the CPU back at the instruction that has trapped. gdb cannot unwind through the kernel's
// entry code, so a backtrace from the handler would end before the code that is at fault.
func rewindScript(stops []reporter) string {
	var script strings.Builder
	script.WriteString("set $saved = 0\n")
	for _, r := range stops {
		if r.trapRegister != "" {
			fmt.Fprintf(&script, "if $rip == (long)&%s\nset $saved = (long *)$%s\nend\n", r.function, r.trapRegister)
		}
	}
	script.WriteString("if $saved\n")
	for i, register := range savedRegisters {
		if register != "" {
			fmt.Fprintf(&script, "set $%s = $saved[%d]\n", register, i)
		}
	}
	script.WriteString("echo The registers are back as they were at the trap.\\n\nend\n")
	return script.String()
}
