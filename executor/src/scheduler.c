// Under emulation, an interrupt and a switch of tasks cost as much as a short program's calls.
#include "executor.h"

// Only an emulated CPU takes this long to wake a task.
enum { EMULATED_WAKING_US = 100 };

// With HRTICK, each switch sets a timer to end the slice between two ticks. That took a third of an emulated CPU.
void calm_scheduler(void)
{
	if (nap_costing(1) >= EMULATED_WAKING_US)
		write_file("/sys/kernel/debug/sched/features", "NO_HRTICK");
}
