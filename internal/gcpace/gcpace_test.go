package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestThePaceFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	awaitPercent := func(isRight func(percent uint64) bool) {
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 1000 {
			runtime.GC()
			metrics.Read(percent)
			if isRight(percent[0].Value.Uint64()) {
				return
			}
			time.Sleep(10 * time.Millisecond)
		}
		t.Fatalf("GOGC stays at %d", percent[0].Value.Uint64())
	}
	isRoomy := func(percent uint64) bool { return percent > 1000 }
	awaitPercent(isRoomy)
	large := make([]byte, 2*floorBytes)
	awaitPercent(func(percent uint64) bool { return percent == leastPercent })
	runtime.KeepAlive(large)
	awaitPercent(isRoomy)
}
