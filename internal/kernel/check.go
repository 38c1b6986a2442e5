package kernel

import (
	"cmp"
	"slices"
)

// Problem is an option that a kernel should have set otherwise.
type Problem struct {
	// Option is the line to put in the configuration.
	Option string `json:"option"`
	// Required is set when longtail cannot run at all without it.
	Required bool `json:"required"`
	// Detector is set for an option that only makes bugs show.
	Detector bool   `json:"detector"`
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
	{"KALLSYMS", false, "reports name no functions, so different crashes get one title"},
	{"FAILSLAB", false, "error paths behind failed allocations are not tried"},
	{"FAULT_INJECTION_DEBUG_FS", false, "most allocations cannot be made to fail"},
	{"NET_NS", false, "programs share one network, so coverage is less repeatable"},
	{"IPC_NS", false, "procs share their System V objects, so coverage is less repeatable"},
}

var detectors = []wish{
	{"KASAN", false, "most overflows and uses after free go unseen"},
	{"BUG", false, "failed assertions go unseen"},
	{"PROVE_LOCKING", false, "locks taken in an order that can deadlock, and misuse of RCU, go unseen"},
	{"UBSAN_BOUNDS", false, "an index past an array inside a struct goes unseen"},
	{"UBSAN_SHIFT", false, "shifts by too many bits go unseen"},
	{"DEBUG_ATOMIC_SLEEP", false, "sleeping under a spinlock or in an interrupt goes unseen"},
	{"PREEMPTION", false, "on one CPU, only races in which a call sleeps can happen"},
	{"DEBUG_OBJECTS_FREE", false, "freeing a timer or work that is still pending goes unseen, unless it fires"},
	{"FORTIFY_SOURCE", false, "a copy from one field of a struct into the next goes unseen"},
	{"DEBUG_LIST", false, "a corrupt list shows only later, if at all"},
	{"DETECT_HUNG_TASK", false, "a stuck task restarts the guest with no report"},
}

// choices gives the option to set for one that is only selected by others.
var choices = map[string]string{"PREEMPTION": "PREEMPT"}

var onARM64 = map[string]string{"X86_64": "ARM64", "SERIAL_8250_CONSOLE": "SERIAL_AMBA_PL011_CONSOLE"}

// Check lists what a kernel's configuration lacks, the required options first.
func Check(config Config) []Problem {
	problems := []Problem{}
	for i, w := range slices.Concat(wishes, detectors) {
		if config["ARM64"] == "y" {
			w.name = cmp.Or(onARM64[w.name], w.name)
		}
		// A kernel for KMSAN or KCSAN is meant to be fuzzed beside one that has the other detectors.
		if sanitizer := config.Sanitizer(); i >= len(wishes) && sanitizer != "" && sanitizer != "kasan" {
			break
		}
		// These are needed before any module is loaded.
		if config[w.name] != "y" {
			problems = append(problems,
				Problem{"CONFIG_" + cmp.Or(choices[w.name], w.name) + "=y", w.required, i >= len(wishes), w.cost})
		}
	}
	return problems
}
