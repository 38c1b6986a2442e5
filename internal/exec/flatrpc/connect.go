// Package flatrpc runs programs on syzkaller's own executor, unmodified, over its FlatRPC protocol.
package flatrpc

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"longtail/internal/exec/flatrpc/wire"
	"longtail/internal/vm"
)

// MaxProcs is the most procs that syz-executor runs.
const MaxProcs = 32

// Sandboxes gives the flag of each of syz-executor's sandboxes.
var Sandboxes = map[string]uint64{
	"none": envSandboxNone, "setuid": envSandboxSetuid, "namespace": envSandboxNamespace, "android": envSandboxAndroid,
}

// Options says how syz-executor runs programs. Zero values stand for syzkaller's defaults.
type Options struct {
	Procs      int
	Sandbox    string
	SandboxArg int64
	NoCover    bool
	// Slowdown scales the timeouts, the executor's own too.
	Slowdown                    int
	CallTimeout, ProgramTimeout time.Duration
}

// WithDefaults fills in the zero values.
func (o Options) WithDefaults(emulated bool) Options {
	if o.Slowdown == 0 && emulated {
		o.Slowdown = 10
	}
	o.Slowdown = max(o.Slowdown, 1)
	o.Sandbox = cmp.Or(o.Sandbox, "none")
	o.CallTimeout = cmp.Or(o.CallTimeout, 50*time.Millisecond*time.Duration(o.Slowdown))
	o.ProgramTimeout = cmp.Or(o.ProgramTimeout, 5*time.Second*time.Duration(min(o.Slowdown, 3)))
	return o
}

// Connect shakes hands with the executor on a machine, which it then owns. Pass the first
// executor's Profile for later ones, which spares them the probing.
func Connect(
	ctx context.Context, machine *Machine, checkout *Checkout, opts Options, known *Profile,
) (*Executor, error) {
	e := &Executor{
		machine: machine, checkout: checkout, opts: opts, Profile: known, reader: bufio.NewReader(machine.conn),
	}
	setUp := func(ctx context.Context) error {
		ctx, stop := context.WithTimeout(ctx, time.Duration(1+opts.Slowdown)*time.Minute)
		defer stop()
		defer context.AfterFunc(ctx, func() { machine.conn.Close() })()
		info, err := e.handshake()
		if err == nil && known == nil {
			e.Profile, err = e.probe(info)
		}
		if err == nil || errors.As(err, &vm.Permanent{}) {
			return err
		}
		// The cause is mostly on the console, and a guest takes a moment to print it and stop.
		vm.AwaitReport(machine.Down())
		if match := failure.FindString(machine.Console().Text()); match != "" {
			err = errors.New(match)
		}
		return vm.Permanent{Err: fmt.Errorf("connecting to syz-executor: %w", err)}
	}
	err := machine.AwaitBoot(ctx, setUp)
	if boot, ok := errors.AsType[*vm.BootError](err); ok {
		boot.Reason = cmp.Or(failure.FindString(boot.Console), boot.Reason)
	}
	if err != nil {
		return nil, errors.Join(err, machine.Close())
	}
	if machine.watchdogs == (vm.Watchdogs{}) {
		machine.watchdogs = vm.ReadWatchdogs(machine.Console().Text())
	}
	return e, nil
}

// exchange sends a message and reads the answer.
func exchange[T any](e *Executor, message []byte, read func(*frame) T) (answer T, err error) {
	if len(message) > 0 {
		_, err = e.machine.conn.Write(message)
		if err != nil {
			return answer, err
		}
	}
	data, err := readFrame(e.reader)
	if err != nil {
		return answer, err
	}
	return decode(data, read)
}

func (e *Executor) handshake() (info infoRequest, err error) {
	cookie := rand.Uint64()
	hello, err := exchange(e, pack(&wire.HelloT{Cookie: cookie}), decodeConnectRequest)
	if err != nil {
		return info, err
	}
	if hello.cookie != (cookie*73856093)^83492791 {
		return info, errors.New("what answered is no syz-executor: its cookie is wrong")
	}
	if err := e.checkout.checkRevision(hello); err != nil {
		return info, vm.Permanent{Err: err}
	}
	features, files := wantedSetUp, wantedFiles
	if e.Profile != nil {
		features = e.Profile.setUp
		files = nil
	}
	info, err = exchange(e, encodeConnectReply(e.opts, features, files), decodeInfoRequest)
	if err != nil {
		return info, err
	}
	if info.err != "" {
		return info, fmt.Errorf("it reports %.200q", info.err)
	}
	_, err = e.machine.conn.Write(pack(&wire.GoAheadT{}))
	return info, err
}
