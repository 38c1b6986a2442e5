// Package gcpace sets how much garbage may gather. Go's default, as much as the live heap, has a small run
// collect many times a second, and doubles the memory of a large one.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

const (
	// The heap may always grow to floorBytes, and to leastPercent more than is live.
	floorBytes, leastPercent = 192 << 20, 25
	// Go takes a smaller heap to have this size.
	leastLiveBytes = 4 << 20
)

// Start paces every later collection, unless the user has set GOGC.
var Start = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		pace(struct{}{})
	}
})

func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(percentFor(live[0].Value.Uint64()))
	// The next collection takes this, which is too large to share its block with others.
	runtime.AddCleanup(new([32]byte), pace, struct{}{})
}

func percentFor(liveBytes uint64) int {
	return max(int(100*floorBytes/max(liveBytes, leastLiveBytes))-100, leastPercent)
}
