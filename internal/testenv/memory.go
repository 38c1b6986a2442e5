package testenv

import (
	"runtime"
	"testing"
)

// AllocatesUnder fails a test if work allocates so many MiB, garbage included. No other test may be running.
func AllocatesUnder(t *testing.T, mib uint64, work func()) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("allocated %.1f MiB", float64(allocated)/(1<<20))
	if allocated>>20 >= mib {
		t.Errorf("that is not under %d MiB", mib)
	}
}
