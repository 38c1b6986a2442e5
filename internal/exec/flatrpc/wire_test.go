package flatrpc

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	flatbuffers "github.com/google/flatbuffers/go"
)

// resultFrame builds an ExecResult whose calls are all one table, with a signal of this length.
func resultFrame(calls, signal int) []byte {
	b := flatbuffers.NewBuilder(0)
	b.StartVector(8, signal, 8)
	for i := range signal {
		b.PrependUint64(uint64(signal - i))
	}
	values := b.EndVector(signal)
	b.StartObject(5)
	b.PrependByteSlot(0, callExecuted|callFinished, 0)
	b.PrependInt32Slot(1, 9, 0)
	b.PrependUOffsetTSlot(2, values, 0)
	list := b.CreateVectorOfTables(slices.Repeat([]flatbuffers.UOffsetT{b.EndObject()}, calls))
	b.StartObject(5)
	b.PrependUOffsetTSlot(0, list, 0)
	info := b.EndObject()
	b.StartObject(6)
	b.PrependInt64Slot(0, 7, 0)
	b.PrependUOffsetTSlot(5, info, 0)
	result := b.EndObject()
	b.StartObject(2)
	b.PrependByteSlot(0, 1, 0)
	b.PrependUOffsetTSlot(1, result, 0)
	b.FinishSizePrefixed(b.EndObject())
	return b.FinishedBytes()
}

func readMessage(frame []byte) (guestMessage, error) {
	data, err := readFrame(bytes.NewReader(frame))
	if err != nil {
		return guestMessage{}, err
	}
	return decode(data, decodeGuestMessage)
}

func TestAResultIsRead(t *testing.T) {
	m, err := readMessage(resultFrame(1, 3))
	if err != nil || m.id != 7 || len(m.calls) != 1 || m.calls[0].errno != 9 ||
		!slices.Equal(m.calls[0].signal, []uint64{1, 2, 3}) {
		t.Errorf("%+v %v", m, err)
	}
}

func TestBadFramesAreErrorsAndCostLittle(t *testing.T) {
	whole := resultFrame(1, 3)
	bad := [][]byte{
		{0xff, 0xff, 0xff, 0xff}, {0, 0, 0, 4, 1}, {4, 0, 0, 0, 0xff, 0xff, 0xff, 0x7f}, resultFrame(1000, 100000),
		resultFrame(100000, 0),
	}
	for size := range whole {
		bad = append(bad, whole[:size])
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, frame := range bad {
		if _, err := readMessage(frame); err == nil {
			t.Errorf("% .20x is accepted", frame)
		}
	}
	rnd := rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		frame := slices.Clone(whole)
		frame[4+rnd.IntN(len(frame)-4)] = byte(rnd.Uint32())
		_, _ = readMessage(frame)
	}
	runtime.ReadMemStats(&after)
	if after.TotalAlloc-before.TotalAlloc > 32<<20 {
		t.Errorf("%d bytes were allocated", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(resultFrame(2, 3)[4:])
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = decode(data, decodeConnectRequest)
		_, _ = decode(data, decodeInfoRequest)
		m, _ := decode(data, decodeGuestMessage)
		words := 0
		for _, call := range append(m.calls, m.extra...) {
			words += len(call.signal) + len(call.cover) + 4*len(call.comparisons)
		}
		if 8*words > len(data) || m.proc < 0 || m.proc >= MaxProcs {
			t.Errorf("%d words from %d bytes, in proc %d", words, len(data), m.proc)
		}
	})
}
