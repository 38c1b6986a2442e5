package vm

import (
	"cmp"
	"regexp"
	"strconv"
	"time"
)

// Watchdogs holds a kernel's own settings for noticing hangs. One that it lacks is 0.
type Watchdogs struct {
	HungTask, HungTaskInterval time.Duration
	// Lockup is the hard lockup's threshold, and half of the soft one's.
	Lockup   time.Duration
	RCUStall time.Duration
}

// WatchdogFiles names the files that ReadWatchdogs wants, in a shell's words.
const WatchdogFiles = "/proc/sys/kernel/hung_task_*_secs /proc/sys/kernel/watchdog_thresh " +
	"/sys/module/rcupdate/parameters/rcu_cpu_stall_timeout"

var watchdogSetting = regexp.MustCompile(`(?m)/(\w+):(\d{1,9})$`)

// ReadWatchdogs reads lines that end in PATH:SECONDS.
func ReadWatchdogs(text string) Watchdogs {
	settings := map[string]time.Duration{}
	for _, match := range watchdogSetting.FindAllStringSubmatch(text, -1) {
		seconds, _ := strconv.Atoi(match[2])
		settings[match[1]] = min(time.Duration(seconds)*time.Second, maxSetting)
	}
	return Watchdogs{
		HungTask: settings["hung_task_timeout_secs"], HungTaskInterval: settings["hung_task_check_interval_secs"],
		Lockup: settings["watchdog_thresh"], RCUStall: settings["rcu_cpu_stall_timeout"],
	}
}

const (
	// A larger setting is meant to turn its watchdog off.
	maxSetting = 10 * time.Minute
	// A kernel without watchdogs gets as long as upstream's take for a lockup.
	minPatience = 25 * time.Second
	// watchdogSlack is for a watchdog's thread or timer to run, and begin to print.
	watchdogSlack = 10 * time.Second
	// minDeafness is upstream's threshold of a hard lockup.
	minDeafness = 10 * time.Second
)

// Patience returns how long after the start of a hang the kernel may yet report it.
func (w Watchdogs) Patience() time.Duration {
	// One check sees that a task has stopped, and the first after its timeout reports it. See kernel/hung_task.c.
	hungTask := w.HungTask + 2*min(cmp.Or(w.HungTaskInterval, w.HungTask), w.HungTask)
	// The soft lockup's timer fires five times in its threshold. See kernel/watchdog.c.
	softLockup := 2 * w.Lockup * 6 / 5
	return max(hungTask, softLockup, w.RCUStall, minPatience) + watchdogSlack
}

// Deafness returns how long a CPU may keep its interrupts off before that is a lockup.
func (w Watchdogs) Deafness() time.Duration { return max(w.Lockup, minDeafness) }
