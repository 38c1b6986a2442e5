package qemu

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Snapshot is a guest at one moment, from which any number of others can start. QEMU saves the
// CPUs and devices; the RAM is a file of this process, and is simply copied.
type Snapshot struct {
	cfg     Config
	ram     *os.File
	devices []byte
}

// Snapshot saves a guest that has no disk, network or port, and lets it go on.
func (g *Guest) Snapshot() (*Snapshot, error) {
	ram, err := MemoryFile("snapshot", nil, len(g.RAM.Bytes))
	if err != nil {
		return nil, err
	}
	devices, err := g.saveTo(ram)
	if err != nil {
		return nil, errors.Join(err, ram.Close())
	}
	return &Snapshot{cfg: g.cfg, ram: ram, devices: devices}, nil
}

func (g *Guest) saveTo(ram *os.File) (devices []byte, err error) {
	var saveErr error
	err = g.withMonitor(monitorTimeout, func(m *monitor) {
		m.call("stop", object{}, nil)
		saveErr = m.migrate("migrate", func(stream *os.File) (err error) {
			devices, err = io.ReadAll(stream)
			return err
		})
		saveErr = cmp.Or(saveErr, copyWritten(ram, g.ram, g.cfg.ramBytes()))
		// The guest must go on even if it cannot be saved.
		m.err = nil
		m.call("cont", object{}, nil)
	})
	return devices, cmp.Or(saveErr, err)
}

// Start returns a running copy of the guest. Its console starts empty.
func (s *Snapshot) Start() (*Guest, error) {
	g, err := start(s.cfg, s.ram)
	if err != nil {
		return nil, err
	}
	err = g.withMonitor(monitorTimeout, func(m *monitor) {
		m.err = m.migrate("migrate-incoming", func(stream *os.File) error {
			_, err := stream.Write(s.devices)
			return err
		})
		m.call("cont", object{}, nil)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting a guest from its snapshot: %w", err), g.Close())
	}
	return g, nil
}

// Close frees the snapshot's memory. Guests that were started from it do not need it.
func (s *Snapshot) Close() error { return s.ram.Close() }

// migrate moves all but the RAM through a socket. See QEMU's qapi/migration.json.
func (m *monitor) migrate(command string, transfer func(stream *os.File) error) error {
	ours, theirs, err := socketPair("migration stream")
	if err != nil {
		return err
	}
	defer ours.Close()
	m.call("migrate-set-capabilities",
		object{"capabilities": []object{{"capability": "x-ignore-shared", "state": true}}}, nil)
	m.call("getfd", object{"fdname": "stream"}, theirs)
	theirs.Close()
	// QEMU writes with its big lock held. With the stream full, it could not even answer the command.
	transferred := make(chan error, 1)
	go func() { transferred <- cmp.Or(ours.SetDeadline(time.Now().Add(monitorTimeout)), transfer(ours)) }()
	m.call(command, object{"uri": "fd:stream"}, nil)
	if m.err != nil {
		ours.Close()
	}
	m.err = cmp.Or(m.err, <-transferred)
	for ; m.err == nil; time.Sleep(2 * time.Millisecond) {
		switch m.status("query-migrate") {
		case "completed":
			return nil
		case "failed":
			return fmt.Errorf("QEMU's %s failed", command)
		}
	}
	return m.err
}

// copyWritten copies the parts of a file that are not holes: a guest touches little of its RAM.
func copyWritten(to, from *os.File, size int64) error {
	for done := int64(0); ; {
		start, err := from.Seek(done, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || start >= size {
			return nil
		}
		end, endErr := from.Seek(start, unix.SEEK_HOLE)
		err = cmp.Or(err, endErr)
		if err == nil {
			_, err = io.Copy(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, min(end, size)-start))
		}
		if err != nil {
			return fmt.Errorf("copying a guest's memory: %w", err)
		}
		done = end
	}
}
