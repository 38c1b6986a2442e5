package flatrpc

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"longtail/internal/vm"
)

// Machine is a guest or a host on which syz-executor has been started.
type Machine struct {
	conn    io.ReadWriteCloser
	console *vm.Console
	// down is closed when the machine is gone for certain.
	down <-chan struct{}
	// guest is nil for a machine that longtail did not start.
	guest *vm.Guest
	close func() error
	// watchdogs is read over SSH, or else from what init has printed.
	watchdogs vm.Watchdogs
}

// prepareGuest does for a disk image what longtail's init does for an initramfs. A kernel may lack any of it.
const prepareGuest = `echo Y >/sys/module/printk/parameters/ignore_loglevel; cd /proc/sys/kernel
echo off >printk_devkmsg; echo 0 >sysrq; echo 0 >ctrl-alt-del; echo 1 >unknown_nmi_panic
rm -f /dev/console /dev/ttyprintk /dev/ttyS0; true`

func readWatchdogs(remote *vm.Remote) vm.Watchdogs {
	settings, _ := remote.Run("grep -sH . "+vm.WatchdogFiles+"; true", nil)
	return vm.ReadWatchdogs(settings)
}

// With KASAN under emulation, ACPI takes seconds to route each PCI device's interrupt.
const noACPIRouting = "acpi=noirq"

// FromInitramfs boots a guest whose initramfs holds syz-executor. It needs no disk or network.
func FromInitramfs(cfg vm.Config) (*Machine, error) {
	cfg.Cmdline, cfg.WithPort = slices.Concat(cfg.InitramfsCmdline(), []string{"LONGTAIL_PROCS=0", noACPIRouting}, cfg.Cmdline), true
	guest, err := vm.Start(cfg)
	if err != nil {
		return nil, err
	}
	return &Machine{conn: guest.Port, console: guest.Console, down: guest.Exited(), guest: guest, close: guest.Close}, nil
}

// FromImage boots a guest from a disk, then copies and starts syz-executor over SSH.
func FromImage(ctx context.Context, cfg vm.Config, login vm.Login, checkout *Checkout) (_ *Machine, err error) {
	if cfg.SSHPort, err = vm.FreePort(); err != nil {
		return nil, err
	}
	guest, err := vm.Start(cfg)
	if err != nil {
		return nil, err
	}
	m := &Machine{console: guest.Console, down: guest.Exited(), guest: guest}
	var remote *vm.Remote
	err = guest.AwaitBoot(ctx, func(ctx context.Context) error {
		// Each failed attempt leaves QEMU a connection to time out.
		time.Sleep(time.Second)
		if remote, err = login.Dial(ctx, fmt.Sprint("127.0.0.1:", cfg.SSHPort)); err != nil {
			return err
		}
		_, _ = remote.Run(prepareGuest, nil)
		m.watchdogs = readWatchdogs(remote)
		if m.conn, err = startExecutor(ctx, remote, "/tmp", checkout, m.console); err != nil {
			remote.Close()
			return vm.Permanent{Err: err}
		}
		return nil
	})
	if err != nil {
		guest.Close()
		return nil, err
	}
	m.close = func() error { remote.Close(); return guest.Close() }
	return m, nil
}

// Host is a machine that runs already.
type Host struct {
	// Address is a name or an IP address, with an optional port.
	Address string
	// Dir is where the executor is put and works.
	Dir string
	// Reboot asks for a reboot after each use.
	Reboot bool
}

// A machine that has crashed needs this long to reboot, or for someone to notice.
const hostPatience = 10 * time.Minute

// FromHost starts syz-executor on a machine over SSH. If wasUp, it waits for the machine to return.
func FromHost(ctx context.Context, host Host, login vm.Login, checkout *Checkout, alarm func(string) bool, wasUp bool) (*Machine, error) {
	address := host.Address
	if _, _, err := net.SplitHostPort(address); err != nil {
		address = net.JoinHostPort(address, "22")
	}
	remote, err := login.Dial(ctx, address)
	if err != nil && wasUp {
		remote, err = login.Await(ctx, address, hostPatience)
	}
	if err != nil {
		return nil, err
	}
	setUp, stop := context.WithTimeout(ctx, hostPatience)
	defer stop()
	defer context.AfterFunc(setUp, func() { remote.Close() })()
	down := make(chan struct{})
	go func() {
		_ = remote.Wait()
		close(down)
	}()
	m := &Machine{console: vm.NewConsole(alarm), down: down}
	if err = remote.CheckNotThisMachine(); err == nil {
		err = followKernelLog(remote, m.console)
	}
	if err == nil {
		m.watchdogs = readWatchdogs(remote)
		m.conn, err = startExecutor(setUp, remote, host.Dir, checkout, m.console)
	}
	if err != nil {
		remote.Close()
		return nil, fmt.Errorf("%s: %w", host.Address, err)
	}
	m.close = func() error {
		defer time.AfterFunc(5*time.Second, func() { remote.Close() }).Stop()
		// The executor exits when its connection closes.
		m.conn.Close()
		if host.Reboot {
			_, _ = remote.Run("reboot", nil)
		}
		remote.Close()
		return nil
	}
	return m, nil
}

// A record of /dev/kmsg is "priority,number,time,flags;text". What a process writes there gets a
// facility other than the kernel's, and so a priority above 7. See Documentation/ABI/testing/dev-kmsg.
var kernelRecord = regexp.MustCompile(`^[0-7],[^;]*;(.*)`)

// followKernelLog copies new kernel messages to the console. Old ones, which may hold an earlier
// crash, end at a marker.
func followKernelLog(remote *vm.Remote, console *vm.Console) error {
	session, err := remote.NewSession()
	if err != nil {
		return err
	}
	log, _ := session.StdoutPipe()
	// The reader ends with its input, so that none is left behind on the machine.
	_, _ = session.StdinPipe()
	marker := "longtail-" + rand.Text()
	if err := session.Start("echo " + marker + " >/dev/kmsg && { cat /dev/kmsg & read -r line; kill $!; }"); err != nil {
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

// startExecutor copies syz-executor into dir and runs it, connected back through the SSH session.
func startExecutor(ctx context.Context, remote *vm.Remote, dir string, checkout *Checkout, console *vm.Console) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { remote.Close() })()
	binary := vm.Quote(path.Join(dir, "syz-executor"))
	if _, err := remote.Run(fmt.Sprintf("mkdir -p %s && rm -f %s && cat >%[2]s && chmod 755 %[2]s", vm.Quote(dir), binary), checkout.Executor); err != nil {
		return nil, fmt.Errorf("copying syz-executor: %w", err)
	}
	listener, err := remote.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("%w; the SSH server must allow TCP forwarding", err)
	}
	session, err := remote.NewSession()
	if err != nil {
		return nil, err
	}
	output := vm.NewConsole(nil)
	session.Stdout, session.Stderr = console, io.MultiWriter(console, output)
	if err := session.Start(fmt.Sprintf("cd %s && exec %s runner 0 localhost %d", vm.Quote(dir), binary, listener.Addr().(*net.TCPAddr).Port)); err != nil {
		return nil, err
	}
	go func() {
		_ = session.Wait()
		listener.Close()
	}()
	conn, err := listener.Accept()
	if err != nil {
		return nil, fmt.Errorf("syz-executor did not connect: %q", cmp.Or(output.Text(), err.Error()))
	}
	return conn, nil
}
