package kernel

import "cmp"

// Problem is an option that a kernel should have set otherwise.
type Problem struct {
	// Option is the line to put in the configuration.
	Option string `json:"option"`
	// Required is set when longtail cannot run at all without it.
	Required bool   `json:"required"`
	Cost     string `json:"cost"`
}

type wish struct {
	name     string
	required bool
	cost     string
}

var wishes = []wish{
	{"X86_64", true, "guests are x86-64 or arm64 machines"},
	{"BLK_DEV_INITRD", true, "the executor cannot be loaded: there is no disk"},
	{"BINFMT_ELF", true, "the executor cannot start"},
	{"PRINTK", true, "crashes print nothing"},
	{"SERIAL_8250_CONSOLE", true, "neither crashes nor the executor can reach the host"},
	{"PROC_PAGE_MONITOR", true, "the executor cannot tell the host where its memory lies"},
	{"TMPFS", true, "programs have no working directory"},
	{"DEVTMPFS", true, "there are no device files"},
	{"FUTEX", true, "the executor's threads cannot wait for each other"},
	{"PID_NS", true, "programs could kill the executor"},
	{"KCOV", false, "no coverage: only errnos guide the fuzzer, and it finds far less"},
	{"DEBUG_FS", false, "no coverage and no fault injection: both are reached through debugfs"},
	{"KCOV_INSTRUMENT_ALL", false, "coverage comes only from directories that ask for it"},
	{"KCOV_ENABLE_COMPARISONS", false, "code behind magic values is rarely reached"},
	{"KASAN", false, "most overflows and uses after free go unseen"},
	{"BUG", false, "failed assertions go unseen"},
	{"KALLSYMS", false, "reports name no functions, so different crashes get one title"},
	{"FAILSLAB", false, "error paths behind failed allocations are not tried"},
	{"FAULT_INJECTION_DEBUG_FS", false, "most allocations cannot be made to fail"},
	{"DETECT_HUNG_TASK", false, "a stuck task restarts the guest with no report"},
	{"NET_NS", false, "programs share one network, so coverage is less repeatable"},
	{"IPC_NS", false, "procs share their System V objects, so coverage is less repeatable"},
}

var onARM64 = map[string]string{"X86_64": "ARM64", "SERIAL_8250_CONSOLE": "SERIAL_AMBA_PL011_CONSOLE"}

// Check lists what a kernel's configuration lacks, the required options first.
func Check(config Config) []Problem {
	problems := []Problem{}
	for _, w := range wishes {
		if config["ARM64"] == "y" {
			w.name = cmp.Or(onARM64[w.name], w.name)
		}
		// A guest has no modules to load, so "m" is as good as off.
		if config[w.name] != "y" {
			problems = append(problems, Problem{"CONFIG_" + w.name + "=y", w.required, w.cost})
		}
	}
	return problems
}
