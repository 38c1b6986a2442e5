package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	flatbuffers "github.com/google/flatbuffers/go"

	"longtail/internal/exec/flatrpc/wire"
)

// tap counts the calls of the programs that syz-manager sends, which it does not report itself.
// It stands between the manager's RPC port and the host's end of the SSH tunnel.
type tap struct {
	net.Listener
	programs, calls atomic.Int64
}

// tunnelScript stands in for ssh, and points the reverse tunnel at the tap.
const tunnelScript = `#!/bin/bash
exec "$REAL_SSH" "${@/%%:127.0.0.1:%d/:%s}"
`

// openTap returns the environment that makes the manager use the tap.
func openTap(dir string, rpcPort int) (t *tap, env []string, err error) {
	ssh, err := exec.LookPath("ssh")
	if err != nil {
		return nil, nil, err
	}
	t = &tap{}
	t.Listener, err = net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	go func() {
		for {
			guest, err := t.Accept()
			if err != nil {
				return
			}
			go t.relay(guest, fmt.Sprint("127.0.0.1:", rpcPort))
		}
	}()
	bin := filepath.Join(dir, "path")
	err = errors.Join(os.Mkdir(bin, 0o755),
		os.WriteFile(filepath.Join(bin, "ssh"), fmt.Appendf(nil, tunnelScript, rpcPort, t.Addr()), 0o755))
	return t, append(os.Environ(), "REAL_SSH="+ssh, "PATH="+bin+":"+os.Getenv("PATH")), err
}

// The hello, the connect reply and the info reply come before the first request.
const handshakeFrames = 3

func (t *tap) relay(guest net.Conn, address string) {
	defer guest.Close()
	manager, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(manager, guest)
		manager.Close()
	}()
	for count := 0; ; count++ {
		frame := make([]byte, flatbuffers.SizeUint32)
		if _, err := io.ReadFull(manager, frame); err != nil {
			return
		}
		frame = append(frame, make([]byte, binary.LittleEndian.Uint32(frame))...)
		if _, err := io.ReadFull(manager, frame[flatbuffers.SizeUint32:]); err != nil {
			return
		}
		if _, err := guest.Write(frame); err != nil {
			return
		}
		if count >= handshakeFrames {
			t.count(frame[flatbuffers.SizeUint32:])
		}
	}
}

// count reads a message of the manager. A program's encoding starts with its number of calls.
func (t *tap) count(message []byte) {
	order := wire.GetRootAsFromHost(message, 0).UnPack().Order
	if order == nil {
		return
	}
	if run, ok := order.Value.(*wire.RunT); ok && run.Kind == 0 {
		calls, _ := binary.Varint(run.Data)
		t.programs.Add(1)
		t.calls.Add(calls)
	}
}
