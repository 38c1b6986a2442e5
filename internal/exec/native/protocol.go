package native

import "unsafe"

// The executor gets these constants through host.h. The structs mirror those of executor/src/protocol.h, whose
// comments explain the fields.

const (
	pageSize = 4096
	// MaxProcs is the most procs that one guest has.
	MaxProcs   = 16
	maxThreads = 8
	maxCalls   = 64
	maxArgs    = 9
	slotCount  = 32
	dataBytes  = 4 << 20
	// The first thread runs nearly every call; the others only those after a blocked one.
	mainTraceWords   = 512 << 10
	spareTraceWords  = 64 << 10
	remoteTraceWords = 256 << 10
	firstPseudoCall  = 0xf000
	directoryPages   = 64
	comparisonWords  = 4
	reproducerBytes  = 8 << 20
)

const (
	featureCoverage = 1 << iota
	featureComparisons
	featureFaults
	featureRaces
	featureLeaks
)

// What a proc is doing. The host samples it to say where the time goes.
const (
	activityExecutor = iota
	activityCall
	activityWaiting
	activityStarved
	activities
)

const (
	requestCoverage = 1 << iota
	requestComparisons
	requestFresh
	requestGlob
	requestPages
	requestTolerant
	requestRemote
	// The program reads the tap, so what earlier ones have sent there must go.
	requestTap
)

const (
	statusDone = iota
	statusDied
	statusTimedOut
)

const (
	callStarted = 1 << iota
	callFinished
	callBlocked
	callFaulted
	callTraced
	callOverflowed
	callRejected
	callUnanswered
)

type rootPage struct {
	heartbeat, _, stacksWanted, stolenMillis, survivesWarnings, reproducerSize, detectorsWanted, features uint32
	directory                                                                                             [directoryPages]uint32
}

type callRecord struct {
	flags, thread        uint8
	errno                uint16
	traceStart, traceEnd uint32
	returned             [2]uint32
}

type slotRequest struct {
	flags, offset, size, footprint, timeoutMillis, loops, sandbox, devices, mounts uint32
	netlinkSends, netlinkReads                                                     uint64
}

type slot struct {
	slotRequest
	status, elapsedMicros, calls, remoteStart, remoteEnd uint32
	results                                              [maxCalls]callRecord
	release                                              callRecord
}

type ringCounters struct {
	submitted, consumed, started, finished, activity, _ uint32
}

const (
	slotSize    = int(unsafe.Sizeof(slot{}))
	slotsOffset = int(unsafe.Sizeof(ringCounters{}))
	dataOffset  = (slotsOffset + slotCount*slotSize + pageSize - 1) / pageSize * pageSize
	ringSize    = dataOffset + dataBytes
)
