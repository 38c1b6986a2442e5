package ssh

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"longtail/internal/vm"
)

// Host says where a machine is.
type Host struct {
	// Address is a name or an IP address, with an optional port.
	Address string
	// Dir is where the executor is put and works.
	Dir string
	// Reboot asks for a reboot after each use.
	Reboot bool
}

// Patience is how long a machine that has crashed needs to reboot, or for someone to notice.
const Patience = 10 * time.Minute

// Machine is a host that has been logged in to, and a vm.Machine. Its console is its kernel's log.
type Machine struct {
	*Remote
	Host Host

	console *vm.Console
	down    chan struct{}
}

// Connect logs in to a host. If wasUp, it waits for the host to return.
func Connect(ctx context.Context, host Host, login Login, alarm func(string) bool, wasUp bool) (*Machine, error) {
	address := host.Address
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "22")
	}
	remote, err := login.Dial(ctx, address)
	if err != nil && wasUp {
		remote, err = login.Await(ctx, address, Patience)
	}
	if err != nil {
		return nil, err
	}
	setUp, stop := context.WithTimeout(ctx, Patience)
	defer stop()
	defer context.AfterFunc(setUp, func() { remote.Close() })()
	m := &Machine{Remote: remote, Host: host, console: vm.NewConsole(alarm), down: make(chan struct{})}
	go func() {
		_ = remote.Wait()
		close(m.down)
	}()
	err = remote.checkNotThisMachine()
	if err == nil {
		err = followKernelLog(remote, m.console)
	}
	if err != nil {
		remote.Close()
		return nil, fmt.Errorf("%s: %w", host.Address, err)
	}
	return m, nil
}

// AwaitBoot implements vm.Machine.
func (*Machine) AwaitBoot(ctx context.Context, ready func(context.Context) error) error {
	return ready(ctx)
}

// Console implements vm.Machine.
func (m *Machine) Console() *vm.Console { return m.console }

// Down implements vm.Machine.
func (m *Machine) Down() <-chan struct{} { return m.down }

// Examine implements vm.Machine.
func (m *Machine) Examine() (string, *vm.State) { return m.console.Text(), nil }

// A machine that is lost may never answer.
const rebootLimit = 5 * time.Second

// Close implements vm.Machine.
func (m *Machine) Close() error {
	defer time.AfterFunc(rebootLimit, func() { m.Remote.Close() }).Stop()
	if m.Host.Reboot {
		_, _ = m.Run("reboot", nil)
	}
	m.Remote.Close()
	return nil
}

// Watchdogs returns the kernel's settings, as far as they can be read.
func (r *Remote) Watchdogs() vm.Watchdogs {
	settings, _ := r.Run("grep -sH . "+vm.WatchdogFiles+"; true", nil)
	return vm.ReadWatchdogs(settings)
}

// A record of /dev/kmsg is "priority,number,time,flags;text". What a process writes there gets a
// facility other than the kernel's, and so a priority above 7. See Documentation/ABI/testing/dev-kmsg.
var kernelRecord = regexp.MustCompile(`^[0-7],[^;]*;(.*)`)

// followKernelLog copies new kernel messages to the console. Old ones, which may hold an earlier
// crash, end at a marker.
func followKernelLog(remote *Remote, console *vm.Console) error {
	session, err := remote.NewSession()
	if err != nil {
		return err
	}
	log, _ := session.StdoutPipe()
	// The reader ends with its input, so that none is left behind on the machine.
	_, _ = session.StdinPipe()
	marker := "longtail-" + rand.Text()
	if err := session.Start("echo " + marker +
		" >/dev/kmsg && { cat /dev/kmsg & read -r line; kill $!; }"); err != nil {
		return err
	}
	lines := bufio.NewScanner(log)
	for !strings.Contains(lines.Text(), marker) {
		if !lines.Scan() {
			return errors.New("cannot read /dev/kmsg, where crashes show; log in as root")
		}
	}
	go func() {
		for lines.Scan() {
			if record := kernelRecord.FindStringSubmatch(lines.Text()); record != nil {
				fmt.Fprintln(console, record[1])
			}
		}
	}()
	return nil
}
