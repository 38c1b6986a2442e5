// Sets the kernel's watchdogs up, and tells the host how long they take to speak.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "executor.h"

#define HUNG_TASK_TIMEOUT "/proc/sys/kernel/hung_task_timeout_secs"
#define HUNG_TASK_INTERVAL "/proc/sys/kernel/hung_task_check_interval_secs"

// Upstream's two minutes suit a machine with disks. Any other value is someone's choice, and stays.
static bool hung_task_timeout_is_chosen(void)
{
	char text[4096];
	read_file("/proc/cmdline", text, sizeof(text));
	if (strstr(text, "hung_task_timeout_secs"))
		return true;
	read_file(HUNG_TASK_TIMEOUT, text, sizeof(text));
	return strcmp(text, "120\n") && strcmp(text, "0\n");
}

void watchdogs_start(void)
{
	// Later than a soft lockup or an RCU stall, of which a hung task is often only the victim.
	if (!hung_task_timeout_is_chosen())
		write_file(HUNG_TASK_TIMEOUT, "25");
	write_file(HUNG_TASK_INTERVAL, "2");
	// The host goes on to look for the task that holds the hung one up.
	write_file("/proc/sys/kernel/hung_task_panic", "0");
	write_file("/proc/sys/kernel/panic_on_rcu_stall", "1");
	write_file("/proc/sys/kernel/softlockup_panic", "1");
	// The host gets a silent CPU's stack by an NMI. That reaches only the first, whose panic then asks the others.
	write_file("/proc/sys/kernel/unknown_nmi_panic", "1");
	if (sysconf(_SC_NPROCESSORS_ONLN) > 1)
		write_file("/proc/sys/kernel/panic_print", "64");

	static const char *const announced[] = {
	    HUNG_TASK_TIMEOUT,
	    HUNG_TASK_INTERVAL,
	    "/proc/sys/kernel/watchdog_thresh",
	    "/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout",
	};
	for (size_t i = 0; i < sizeof(announced) / sizeof(*announced); i++) {
		char value[32];
		if (read_file(announced[i], value, sizeof(value)))
			dprintf(STDOUT_FILENO, "longtail: %s:%s", announced[i], value);
	}
}
