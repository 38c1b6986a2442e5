package flatrpc

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc/wire"
	"longtail/internal/prog"
	"longtail/internal/syzlang"
	"longtail/internal/vm"
)

// fakePeer is a machine whose executor answers each call with errno 9, and dies at a program of three.
type fakePeer struct {
	console  *vm.Console
	down     chan struct{}
	revision string
	// signalSeen counts the values that the host has said it knows.
	signalSeen atomic.Int64
}

func (*fakePeer) AwaitBoot(ctx context.Context, ready func(context.Context) error) error {
	return ready(ctx)
}
func (p *fakePeer) Console() *vm.Console         { return p.console }
func (p *fakePeer) Down() <-chan struct{}        { return p.down }
func (p *fakePeer) Examine() (string, *vm.State) { return p.console.Text(), nil }
func (*fakePeer) Close() error                   { return nil }

func (p *fakePeer) serve(conn net.Conn) {
	defer close(p.down)
	defer conn.Close()
	send := func(message packer) { _, _ = conn.Write(pack(message)) }
	tell := func(kind wire.News, news any) { send(&wire.FromGuestT{News: &wire.NewsT{Type: kind, Value: news}}) }
	hello, _ := readFrame(conn)
	cookie := wire.GetRootAsHello(hello, 0).Cookie()
	send(&wire.GreetingT{Cookie: cookie*73856093 ^ 83492791, Arch: "amd64", Commit: p.revision})
	_, _ = readFrame(conn)
	send(&wire.SurveyT{Files: []*wire.FileT{{Path: versionFile, Exists: true, Text: "Linux fake"}}})
	_, _ = readFrame(conn)
	for {
		data, err := readFrame(conn)
		if err != nil {
			return
		}
		switch order := wire.GetRootAsFromHost(data, 0).UnPack().Order.Value.(type) {
		case *wire.KnownSignalT:
			p.signalSeen.Add(int64(len(order.Signal)))
		case *wire.RunT:
			tell(wire.NewsStarted, &wire.StartedT{Id: order.Id})
			count, _ := binary.Varint(order.Data)
			if count == 3 {
				fmt.Fprintln(p.console, "SYZFAIL: too many calls")
				return
			}
			call := &wire.CallT{Flags: callExecuted | callFinished, Errno: 9, Signal: []uint64{5, 6}}
			calls := &wire.CallsT{Own: slices.Repeat([]*wire.CallT{call}, int(count))}
			tell(wire.NewsResult, &wire.ResultT{Id: order.Id, Calls: calls})
		}
	}
}

func connectToFake(t *testing.T, revision string) (*fakePeer, *Executor, error) {
	compiled, err := syzlang.Compile([]syzlang.Source{{Name: "a.txt", Text: "fcntl$getflags(fd int32)\n"},
		{Name: "a.txt.const", Text: "arches = amd64\n__NR_fcntl = 72\n"}}, "amd64")
	if err != nil {
		t.Fatal(err)
	}
	peer := &fakePeer{console: vm.NewConsole(nil), down: make(chan struct{}), revision: revision}
	ours, theirs := net.Pipe()
	go peer.serve(theirs)
	checkout := &Checkout{table: compiled.Target, gitRevision: "abc"}
	e, err := Connect(t.Context(), &Machine{Machine: peer, conn: ours}, checkout,
		Options{Procs: 1}.WithDefaults(false), nil)
	return peer, e, err
}

func TestAPeerOfAnotherRevisionIsRefused(t *testing.T) {
	if _, _, err := connectToFake(t, "def"); err == nil || !strings.Contains(err.Error(), "revision mismatch") {
		t.Error(err)
	}
}

func TestAPeerRunsProgramsUntilItFails(t *testing.T) {
	peer, e, err := connectToFake(t, "abc")
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if got := e.Features(); !got.Coverage || !got.Edges || got.Comparisons || got.Version != "Linux fake" {
		t.Errorf("%+v", got)
	}
	queue, lost := &exec.Queue{}, make(chan *exec.Loss)
	go func() { lost <- e.Run(t.Context(), queue) }()
	run := func(calls int) exec.Result {
		p := e.checkout.table.DefaultProg(slices.Repeat([]*prog.Syscall{
			e.checkout.table.Syscall("fcntl$getflags"),
		}, calls)...)
		request := exec.Request{Prog: p, Collect: exec.CollectCoverage, OnlyNew: true}
		result, _ := exec.Do(t.Context(), queue, request, func(r *exec.Result) exec.Result { return *r })
		return result
	}
	if got := run(2); got.Status != exec.Completed || got.Calls[1].Errno != 9 ||
		!slices.Equal(got.Calls[1].Edges, []uint32{5, 6}) {
		t.Errorf("%+v", got)
	}
	if got := run(3); got.Status != exec.Lost || peer.signalSeen.Load() != 4 {
		t.Errorf("%+v, after %d values", got, peer.signalSeen.Load())
	}
	if loss := <-lost; !loss.ExecutorFailed || loss.Reason != "SYZFAIL: too many calls" || len(loss.Recent) != 2 {
		t.Errorf("%+v", loss)
	}
}
