package qemu

import (
	"strings"
	"testing"
)

func TestAnInt3ThatIsNotInMemoryIsTheEmulatorsFault(t *testing.T) {
	const oops = `[    6.992351][    C1] Oops: int3: 0000 [#1] PREEMPT SMP KASAN
[    6.993223][    C1] CPU: 1 UID: 0 PID: 24 Comm: kworker/1:0 Not tainted 6.12.122 #1
[    6.994060][    C1] Workqueue: events_long serio_handle_event
[    6.995325][    C1] RIP: 0010:sched_clock_tick+0x1/0x240
[    6.999724][    C1] Code: ff ff 31 c0 5d c3 90 66 <90> c3 0f 1f 44 00 00 55 cc
`
	alarm := func(line string) bool { return strings.Contains(line, "Oops") || strings.Contains(line, "BUG") }
	two := Config{Accel: TCG, CPUs: 2, Alarm: alarm}
	for name, c := range map[string]struct {
		cfg     Config
		console string
		want    bool
	}{
		"stale":          {two, "booting\n" + oops, true},
		"a real int3":    {two, strings.Replace(oops, "66 <", "cc <", 1), false},
		"after a report": {two, "BUG: KASAN: use-after-free\n" + oops, false},
		"one CPU":        {Config{Accel: TCG, CPUs: 1}, oops, false},
		"a real CPU":     {Config{Accel: KVM, CPUs: 2}, oops, false},
	} {
		if got := c.cfg.ranStaleCode(c.console); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
