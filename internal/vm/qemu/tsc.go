package qemu

import (
	"fmt"
	"sync"
	"time"
)

func hostTicks() uint64

// tscOption tells an emulated guest the rate of its clock, which is the host's own counter. On a
// busy host the kernel's measurement can be off many times over, and it then reports false stalls.
var tscOption = sync.OnceValue(func() string {
	// A reading counts only if this thread was not put aside in the middle of it.
	read := func() (uint64, time.Time) {
		for {
			before, ticks := time.Now(), hostTicks()
			if time.Since(before) < 20*time.Microsecond {
				return ticks, before
			}
		}
	}
	startTicks, start := read()
	time.Sleep(20 * time.Millisecond)
	endTicks, end := read()
	return fmt.Sprintf("tsc_early_khz=%.0f", float64(endTicks-startTicks)/end.Sub(start).Seconds()/1000)
})
