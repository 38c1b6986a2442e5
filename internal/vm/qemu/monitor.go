package qemu

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// monitor speaks QMP to QEMU. It gives up at its first error, which stays in err. The usual client,
// go-qemu, takes no socket pair and has no deadline for a command, which a stuck QEMU needs.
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

// withMonitor holds one conversation with QEMU.
func (g *Guest) withMonitor(timeout time.Duration, talk func(*monitor)) error {
	isFirst := g.qmp == nil
	if isFirst {
		conn, err := net.FileConn(g.monitor)
		if err != nil {
			return err
		}
		g.qmp = &monitor{conn: conn.(*net.UnixConn), replies: json.NewDecoder(io.LimitReader(conn, maxMonitorBytes))}
	}
	m := g.qmp
	m.err = cmp.Or(m.err, m.conn.SetDeadline(time.Now().Add(timeout)))
	if isFirst {
		m.call("qmp_capabilities", object{}, nil)
	}
	talk(m)
	if m.err != nil {
		return fmt.Errorf("%w %s", m.err, g.Complaints())
	}
	return nil
}

// call runs a command, passing a file along if there is one, and returns its answer.
func (m *monitor) call(command string, arguments object, file *os.File) json.RawMessage {
	if m.err != nil {
		return nil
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
			Return json.RawMessage
			Error  *struct{ Desc string }
		}
		err = m.replies.Decode(&reply)
		if reply.Return != nil {
			return reply.Return
		} else if reply.Error != nil {
			err = fmt.Errorf("%s", reply.Error.Desc)
		}
	}
	m.err = fmt.Errorf("QEMU's %s: %w", command, err)
	return nil
}

func (m *monitor) status(query string) string {
	var answer struct{ Status string }
	_ = json.Unmarshal(m.call(query, object{}, nil), &answer)
	return answer.Status
}

// human runs a command of the text monitor, which alone can show registers and virtual memory.
func (m *monitor) human(cpu int, command string) (text string) {
	_ = json.Unmarshal(m.call("human-monitor-command", object{"command-line": command, "cpu-index": cpu}, nil), &text)
	return strings.ReplaceAll(text, "\r", "")
}
