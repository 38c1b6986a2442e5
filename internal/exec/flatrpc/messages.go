package flatrpc

import (
	"time"

	flatbuffers "github.com/google/flatbuffers/go"

	"longtail/internal/exec/flatrpc/wire"
	"longtail/internal/prog"
)

//go:generate flatc --go --go-namespace wire --gen-onefile --gen-object-api -o wire wire.fbs

// The flags are those of syzkaller's pkg/flatrpc/flatrpc.fbs.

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
)

type packer interface {
	Pack(*flatbuffers.Builder) flatbuffers.UOffsetT
}

func pack(message packer) []byte {
	b := flatbuffers.NewBuilder(0)
	b.FinishSizePrefixed(message.Pack(b))
	return b.FinishedBytes()
}

func packOrder(kind wire.Order, order any) []byte {
	return pack(&wire.FromHostT{Order: &wire.OrderT{Type: kind, Value: order}})
}

type connectRequest struct {
	cookie                         uint64
	arch, gitRevision, syzRevision string
}

func decodeConnectRequest(f *frame) connectRequest {
	m := wire.GetRootAsGreeting(f.data, 0)
	return connectRequest{m.Cookie(), f.text(m.Arch()), f.text(m.Commit()), f.text(m.DescriptionsHash())}
}

func encodeConnectReply(opts Options, features uint64, files []string) []byte {
	return pack(&wire.SettingsT{
		Coverage: !opts.NoCover, Edges: true, KernelIsWide: true, Procs: int32(opts.Procs),
		Slowdown:         int32(opts.Slowdown),
		CallTimeoutMs:    int32(opts.CallTimeout.Milliseconds()),
		ProgramTimeoutMs: int32(opts.ProgramTimeout.Milliseconds()),
		Features:         features, Files: files,
	})
}

type infoRequest struct {
	err string
	// working holds the features whose set-up succeeded, and files those that exist.
	working uint64
	files   map[string]string
}

func decodeInfoRequest(f *frame) infoRequest {
	m := wire.GetRootAsSurvey(f.data, 0)
	info := infoRequest{err: f.text(m.Problem()), files: map[string]string{}}
	for _, feature := range tables(f, m.FeaturesLength(), m.Features) {
		if len(feature.Problem()) == 0 {
			info.working |= feature.Bit()
		}
	}
	for _, file := range tables(f, m.FilesLength(), m.Files) {
		if file.Exists() {
			info.files[f.text(file.Path())] = f.text(file.Text())
		}
	}
	return info
}

type execRequest struct {
	id, sandboxArg         int64
	kind, env, exec, flags uint64
	data                   []byte
	// allSignal is the number of calls, from the first, whose known signal is wanted too.
	allSignal int
}

func (r execRequest) encode() []byte {
	calls := make([]int32, r.allSignal)
	for i := range calls {
		calls[i] = int32(i)
	}
	return packOrder(wire.OrderRun, &wire.RunT{
		Id: r.id, Kind: r.kind, Data: r.data, Returns: r.flags, CallsWithAllSignal: calls,
		Options: &wire.RunOptionsT{Env: r.env, Exec: r.exec, SandboxArg: r.sandboxArg},
	})
}

// guestMessage says that a request has started, or what came of it.
type guestMessage struct {
	kind         wire.News
	id           int64
	proc         int
	output, err  string
	hanged       bool
	calls, extra []callInfo
	elapsed      time.Duration
}

type callInfo struct {
	flags         byte
	errno         int
	signal, cover []uint64
	comparisons   []prog.Comparison
}

func decodeGuestMessage(f *frame) guestMessage {
	root := wire.GetRootAsFromGuest(f.data, 0)
	var body flatbuffers.Table
	if !root.News(&body) {
		return guestMessage{}
	}
	switch root.NewsType() {
	case wire.NewsStarted:
		var started wire.Started
		started.Init(body.Bytes, body.Pos)
		return guestMessage{kind: wire.NewsStarted, id: started.Id(), proc: int(started.Proc() % MaxProcs)}
	case wire.NewsResult:
		var result wire.Result
		result.Init(body.Bytes, body.Pos)
		return decodeResult(f, &result)
	}
	return guestMessage{}
}

func decodeResult(f *frame, result *wire.Result) guestMessage {
	m := guestMessage{
		kind: wire.NewsResult, id: result.Id(), proc: int(result.Proc() % MaxProcs),
		output: f.text(result.Output()), err: f.text(result.Problem()), hanged: result.Hanged(),
	}
	if calls := result.Calls(nil); calls != nil {
		m.calls = decodeCalls(f, tables(f, calls.OwnLength(), calls.Own))
		m.extra = decodeCalls(f, tables(f, calls.RemoteLength(), calls.Remote))
		m.elapsed = time.Duration(min(calls.Nanoseconds(), uint64(time.Hour)))
	}
	return m
}

const wordSize, comparisonSize, maxErrno = 8, 32, 4095

func decodeCalls(f *frame, calls []wire.Call) (infos []callInfo) {
	for _, call := range calls {
		// Operands arrive sign-extended, and a constant one comes second.
		comparison := func(i int) prog.Comparison {
			var c wire.Comparison
			call.Comparisons(&c, i)
			return prog.Comparison{PC: c.Pc(), A: c.Second(), B: c.First(), Const: c.IsConstant(), Size: wordSize}
		}
		infos = append(infos, callInfo{
			flags: call.Flags(), errno: int(min(call.Errno(), maxErrno)),
			signal:      vector(f, call.SignalLength(), wordSize, call.Signal),
			cover:       vector(f, call.BlocksLength(), wordSize, call.Blocks),
			comparisons: vector(f, call.ComparisonsLength(), comparisonSize, comparison),
		})
	}
	return infos
}
