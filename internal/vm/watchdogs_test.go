package vm

import (
	"testing"
	"time"
)

func TestPatienceOutlastsTheSlowestWatchdog(t *testing.T) {
	const kernel, rcu = "/proc/sys/kernel/", "/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout:"
	for settings, want := range map[string]time.Duration{
		"": 35 * time.Second,
		kernel + "hung_task_timeout_secs:140\n" + kernel + "hung_task_check_interval_secs:2\n" + rcu +
			"100\n": 154 * time.Second,
		kernel + "hung_task_timeout_secs:120\n" + kernel +
			"hung_task_check_interval_secs:0\n": 370 * time.Second,
		"longtail: " + kernel + "watchdog_thresh:55\nlongtail: " + rcu +
			"100\n": 142 * time.Second,
		rcu + "999999999\n": 610 * time.Second,
	} {
		if got := ReadWatchdogs(settings).Patience(); got != want {
			t.Errorf("%q: %v, want %v", settings, got, want)
		}
	}
}
