package flatrpc

import (
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"longtail/internal/prog"
)

// This file follows syzkaller's pkg/flatrpc/flatrpc.fbs. Numbers that look bare are its fields' slots.

const (
	envSignal uint64 = 1 << 1

	envSandboxNone, envSandboxSetuid, envSandboxNamespace, envSandboxAndroid uint64 = 1 << 4, 1 << 5, 1 << 6, 1 << 7

	envExtraCover, envTun, envNetDevices, envNetReset uint64 = 1 << 8, 1 << 9, 1 << 10, 1 << 11
	envCgroups, envCloseFds, envDevlinkPCI, envVhci   uint64 = 1 << 12, 1 << 13, 1 << 14, 1 << 15
	envWifi, envDelayKcovMmap, envNicVF               uint64 = 1 << 16, 1 << 17, 1 << 18
)

const (
	featureDelayKcovMmap, featureFault, featureDevlinkPCI, featureNicVF uint64 = 1 << 3, 1 << 9, 1 << 14, 1 << 15
	featureUSB, featureLRWPAN, featureBinfmtMisc                        uint64 = 1 << 16, 1 << 19, 1 << 20
)

const (
	execSignal uint64 = 1 << iota
	execCover
	execDedupCover
	execComparisons
	execThreaded
)

const (
	callExecuted = 1 << iota
	callFinished
	callBlocked
	callFaultInjected
	callCoverageOverflow
)

const (
	returnOutput, returnError uint64 = 1, 2
	requestGlob               uint64 = 2

	hostExecRequest, hostSignalUpdate = 1, 2
	guestExecResult, guestExecuting   = 1, 2
)

func finish(b *flatbuffers.Builder) []byte {
	b.FinishSizePrefixed(b.EndObject())
	return b.FinishedBytes()
}

func encodeHello(cookie uint64) []byte {
	b := flatbuffers.NewBuilder(0)
	b.StartObject(1)
	b.PrependUint64Slot(0, cookie, 0)
	return finish(b)
}

type connectRequest struct {
	cookie                         uint64
	arch, gitRevision, syzRevision string
}

func decodeConnectRequest(t table) connectRequest {
	return connectRequest{t.scalar(0, 8), t.text(2), t.text(3), t.text(4)}
}

func encodeConnectReply(opts Options, features uint64, files []string) []byte {
	b := flatbuffers.NewBuilder(0)
	var names []flatbuffers.UOffsetT
	for _, file := range files {
		names = append(names, b.CreateString(file))
	}
	list := b.CreateVectorOfTables(names)
	b.StartObject(12)
	b.PrependBoolSlot(1, !opts.NoCover, false)
	b.PrependBoolSlot(2, true, false)
	b.PrependBoolSlot(3, true, false)
	for i, value := range []int64{int64(opts.Procs), int64(opts.Slowdown), opts.CallTimeout.Milliseconds(), opts.ProgramTimeout.Milliseconds()} {
		b.PrependInt32Slot(4+i, int32(value), 0)
	}
	b.PrependUint64Slot(10, features, 0)
	b.PrependUOffsetTSlot(11, list, 0)
	return finish(b)
}

type infoRequest struct {
	err string
	// working holds the features whose set-up succeeded, and files those that exist.
	working uint64
	files   map[string]string
}

func decodeInfoRequest(t table) infoRequest {
	info := infoRequest{err: t.text(0), files: map[string]string{}}
	tables(t, 1, func(feature table) bool {
		if feature.text(2) == "" {
			info.working |= feature.scalar(0, 8)
		}
		return true
	})
	tables(t, 2, func(file table) bool {
		if file.scalar(1, 1) != 0 {
			info.files[file.text(0)] = file.text(3)
		}
		return true
	})
	return info
}

func encodeInfoReply() []byte {
	b := flatbuffers.NewBuilder(0)
	b.StartObject(1)
	return finish(b)
}

func finishHostMessage(b *flatbuffers.Builder, kind byte) []byte {
	message := b.EndObject()
	b.StartObject(2)
	b.PrependByteSlot(0, kind, 0)
	b.PrependUOffsetTSlot(1, message, 0)
	return finish(b)
}

type execRequest struct {
	id, sandboxArg         int64
	kind, env, exec, flags uint64
	data                   []byte
	// allSignal is the number of calls, from the first, whose known signal is wanted too.
	allSignal int
}

func (r execRequest) encode() []byte {
	b := flatbuffers.NewBuilder(len(r.data) + 512)
	data := b.CreateByteVector(r.data)
	b.StartVector(4, r.allSignal, 4)
	for call := r.allSignal - 1; call >= 0; call-- {
		b.PrependInt32(int32(call))
	}
	calls := b.EndVector(r.allSignal)
	b.StartObject(7)
	b.PrependInt64Slot(0, r.id, 0)
	b.PrependUint64Slot(1, r.kind, 0)
	b.PrependUOffsetTSlot(3, data, 0)
	b.Prep(8, 24)
	b.PrependInt64(r.sandboxArg)
	b.PrependUint64(r.exec)
	b.PrependUint64(r.env)
	b.PrependStructSlot(4, b.Offset(), 0)
	b.PrependUint64Slot(5, r.flags, 0)
	b.PrependUOffsetTSlot(6, calls, 0)
	return finishHostMessage(b, hostExecRequest)
}

func encodeSignalUpdate(signal []uint64) []byte {
	b := flatbuffers.NewBuilder(8*len(signal) + 64)
	b.StartVector(8, len(signal), 8)
	for _, value := range signal {
		b.PrependUint64(value)
	}
	values := b.EndVector(len(signal))
	b.StartObject(1)
	b.PrependUOffsetTSlot(0, values, 0)
	return finishHostMessage(b, hostSignalUpdate)
}

// guestMessage is an ExecutingMessage or an ExecResult.
type guestMessage struct {
	kind         uint64
	id           int64
	proc         int
	output, err  string
	hanged       bool
	calls, extra []callInfo
	elapsed      time.Duration
}

type callInfo struct {
	flags         uint64
	errno         int
	signal, cover []uint64
	comparisons   []prog.Comparison
}

func decodeGuestMessage(root table) guestMessage {
	m, t := guestMessage{kind: root.scalar(0, 1)}, root.table(1)
	if m.kind == guestExecResult || m.kind == guestExecuting {
		m.id, m.proc = int64(t.scalar(0, 8)), int(t.scalar(1, 4)%MaxProcs)
	}
	if m.kind == guestExecResult {
		info := t.table(5)
		m.output, m.hanged, m.err = t.text(2), t.scalar(3, 1) != 0, t.text(4)
		m.calls, m.extra, m.elapsed = tables(info, 0, decodeCall), tables(info, 1, decodeCall), time.Duration(min(info.scalar(3, 8), uint64(time.Hour)))
	}
	return m
}

func decodeCall(t table) callInfo {
	return callInfo{
		flags: t.scalar(0, 1), errno: int(min(t.scalar(1, 4), 4095)), signal: t.words(2), cover: t.words(3),
		// Operands arrive sign-extended, and a constant one comes second.
		comparisons: vector(t, 4, 32, func(at int) prog.Comparison {
			return prog.Comparison{PC: t.number(at, 8), B: t.number(at+8, 8), A: t.number(at+16, 8), Const: t.number(at+24, 1) != 0, Size: 8}
		}),
	}
}
