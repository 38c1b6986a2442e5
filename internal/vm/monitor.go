package vm

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// monitor speaks QMP to QEMU. It gives up at its first error, which stays in err.
type monitor struct {
	conn    *net.UnixConn
	replies *json.Decoder
	err     error
}

type object = map[string]any

const (
	monitorTimeout = time.Minute
	// maxMonitorBytes bounds the events that a guest can make QEMU send.
	maxMonitorBytes = 16 << 20
)

// socketPair returns this process's end of a new connection, and the end to give to QEMU.
func socketPair(name string) (ours, theirs *os.File, err error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("making the guest's %s: %w", name, err)
	}
	return os.NewFile(uintptr(ends[0]), name), os.NewFile(uintptr(ends[1]), name), nil
}

// withMonitor holds one conversation with QEMU. A guest can have only one.
func (g *Guest) withMonitor(talk func(*monitor)) error {
	defer g.monitor.Close()
	conn, err := net.FileConn(g.monitor)
	if err != nil {
		return err
	}
	defer conn.Close()
	m := &monitor{conn.(*net.UnixConn), json.NewDecoder(io.LimitReader(conn, maxMonitorBytes)), conn.SetDeadline(time.Now().Add(monitorTimeout))}
	m.call("qmp_capabilities", object{}, nil)
	if talk(m); m.err != nil {
		return fmt.Errorf("%w %s", m.err, g.Complaints())
	}
	return nil
}

// call runs a command, passing a file along if there is one, and returns the status in its answer.
func (m *monitor) call(command string, arguments object, file *os.File) (status string) {
	if m.err != nil {
		return ""
	}
	var rights []byte
	if file != nil {
		rights = unix.UnixRights(int(file.Fd()))
	}
	request, _ := json.Marshal(object{"execute": command, "arguments": arguments})
	_, _, err := m.conn.WriteMsgUnix(request, rights, nil)
	for err == nil {
		// The greeting and events have neither field.
		var reply struct {
			Return *struct{ Status string }
			Error  *struct{ Desc string }
		}
		if err = m.replies.Decode(&reply); reply.Return != nil {
			return reply.Return.Status
		} else if reply.Error != nil {
			err = fmt.Errorf("%s", reply.Error.Desc)
		}
	}
	m.err = fmt.Errorf("QEMU's %s: %w", command, err)
	return ""
}
