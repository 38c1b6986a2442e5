package native

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unsafe"
)

// enums holds the constants of protocol.go under their names in C, by the names of their enums.
var enums = map[string]map[string]int{
	"limit": {
		"PAGE":               pageSize,
		"SLOTS":              slotCount,
		"MAX_PROCS":          MaxProcs,
		"MAX_THREADS":        maxThreads,
		"MAX_CALLS":          maxCalls,
		"MAX_ARGS":           maxArgs,
		"FIRST_PSEUDO_CALL":  firstPseudoCall,
		"DATA_BYTES":         dataBytes,
		"MAIN_TRACE_WORDS":   mainTraceWords,
		"SPARE_TRACE_WORDS":  spareTraceWords,
		"REMOTE_TRACE_WORDS": remoteTraceWords,
		"DIRECTORY_PAGES":    directoryPages,
		"COMPARISON_WORDS":   comparisonWords,
		"REPRODUCER_BYTES":   reproducerBytes,
	},
	"feature": {
		"FEATURE_COVERAGE":    featureCoverage,
		"FEATURE_COMPARISONS": featureComparisons,
		"FEATURE_FAULTS":      featureFaults,
		"FEATURE_RACES":       featureRaces,
		"FEATURE_LEAKS":       featureLeaks,
	},
	"activity": {
		"ACTIVITY_EXECUTOR": activityExecutor,
		"ACTIVITY_CALL":     activityCall,
		"ACTIVITY_WAITING":  activityWaiting,
		"ACTIVITY_STARVED":  activityStarved,
	},
	"request_flag": {
		"REQUEST_COVERAGE":    requestCoverage,
		"REQUEST_COMPARISONS": requestComparisons,
		"REQUEST_FRESH":       requestFresh,
		"REQUEST_GLOB":        requestGlob,
		"REQUEST_PAGES":       requestPages,
		"REQUEST_TOLERANT":    requestTolerant,
		"REQUEST_REMOTE":      requestRemote,
		"REQUEST_TAP":         requestTap,
	},
	"status": {
		"STATUS_DONE":      statusDone,
		"STATUS_DIED":      statusDied,
		"STATUS_TIMED_OUT": statusTimedOut,
	},
	"call_flag": {
		"CALL_STARTED":    callStarted,
		"CALL_FINISHED":   callFinished,
		"CALL_BLOCKED":    callBlocked,
		"CALL_FAULTED":    callFaulted,
		"CALL_TRACED":     callTraced,
		"CALL_OVERFLOWED": callOverflowed,
		"CALL_REJECTED":   callRejected,
		"CALL_UNANSWERED": callUnanswered,
	},
}

// hostHeader returns the text of host.h.
func hostHeader() string {
	var b strings.Builder
	for _, enum := range slices.Sorted(maps.Keys(enums)) {
		fmt.Fprintf(&b, "enum %s {\n", enum)
		for _, name := range slices.Sorted(maps.Keys(enums[enum])) {
			fmt.Fprintf(&b, "\t%s = %d,\n", name, enums[enum][name])
		}
		b.WriteString("};\n")
	}
	fmt.Fprintf(
		&b, "#define HOST_LAYOUTS_AGREE sizeof(struct root) == %d && sizeof(struct slot) == %d && sizeof(struct ring) == %d\n",
		unsafe.Sizeof(rootPage{}), slotSize, ringSize)
	return b.String()
}
