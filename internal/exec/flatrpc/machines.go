package flatrpc

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"time"

	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
	"longtail/internal/vm/ssh"
)

// Machine is a guest or a host on which syz-executor has been started.
type Machine struct {
	vm.Machine
	conn io.ReadWriteCloser
	// login is nil unless a guest is reached over SSH.
	login *ssh.Remote
	// watchdogs is read over SSH, or else from what init has printed.
	watchdogs vm.Watchdogs
}

// Close gives up the machine. The executor exits when its connection closes.
func (m *Machine) Close() error {
	// Closing a forwarded connection writes to the machine, which may be lost.
	go m.conn.Close()
	if m.login != nil {
		m.login.Close()
	}
	return m.Machine.Close()
}

// prepareGuest does for a disk image what longtail's init does for an initramfs. A kernel may lack any of it.
const prepareGuest = `echo Y >/sys/module/printk/parameters/ignore_loglevel; cd /proc/sys/kernel
echo off >printk_devkmsg; echo 0 >sysrq; echo 0 >ctrl-alt-del; echo 1 >unknown_nmi_panic
rm -f /dev/console /dev/ttyprintk /dev/ttyS0; true`

// With KASAN under emulation, ACPI takes seconds to route each PCI device's interrupt.
const noACPIRouting = "acpi=noirq"

// FromInitramfs boots a guest whose initramfs holds syz-executor. It needs no disk or network.
func FromInitramfs(cfg qemu.Config) (*Machine, error) {
	cfg.Cmdline = slices.Concat(cfg.InitramfsCmdline(), []string{"LONGTAIL_PROCS=0", noACPIRouting}, cfg.Cmdline)
	cfg.WithPort = true
	guest, err := qemu.Start(cfg)
	if err != nil {
		return nil, err
	}
	return &Machine{Machine: guest, conn: guest.Port}, nil
}

// FromImage boots a guest from a disk, then copies and starts syz-executor over SSH.
func FromImage(ctx context.Context, cfg qemu.Config, login ssh.Login, checkout *Checkout) (_ *Machine, err error) {
	cfg.SSHPort, err = vm.FreePort()
	if err != nil {
		return nil, err
	}
	guest, err := qemu.Start(cfg)
	if err != nil {
		return nil, err
	}
	m := &Machine{Machine: guest}
	var remote *ssh.Remote
	err = guest.AwaitBoot(ctx, func(ctx context.Context) error {
		// Each failed attempt leaves QEMU a connection to time out.
		time.Sleep(time.Second)
		remote, err = login.Dial(ctx, fmt.Sprint("127.0.0.1:", cfg.SSHPort))
		if err != nil {
			return err
		}
		_, _ = remote.Run(prepareGuest, nil)
		m.watchdogs = remote.Watchdogs()
		m.conn, err = startExecutor(ctx, remote, "/tmp", checkout, guest.Console())
		if err != nil {
			remote.Close()
			return vm.Permanent{Err: err}
		}
		return nil
	})
	if err != nil {
		guest.Close()
		return nil, err
	}
	m.login = remote
	return m, nil
}

// OnHost starts syz-executor on a machine, which it then owns.
func OnHost(ctx context.Context, host *ssh.Machine, checkout *Checkout) (*Machine, error) {
	ctx, stop := context.WithTimeout(ctx, ssh.Patience)
	defer stop()
	defer context.AfterFunc(ctx, func() { host.Remote.Close() })()
	watchdogs := host.Watchdogs()
	conn, err := startExecutor(ctx, host.Remote, host.Host.Dir, checkout, host.Console())
	if err != nil {
		host.Remote.Close()
		return nil, fmt.Errorf("%s: %w", host.Host.Address, err)
	}
	return &Machine{Machine: host, conn: conn, watchdogs: watchdogs}, nil
}

// startExecutor copies syz-executor into dir and runs it, connected back through the SSH session.
func startExecutor(
	ctx context.Context, remote *ssh.Remote, dir string, checkout *Checkout, console *vm.Console,
) (net.Conn, error) {
	defer context.AfterFunc(ctx, func() { remote.Close() })()
	binary := ssh.Quote(path.Join(dir, "syz-executor"))
	if _, err := remote.Run(fmt.Sprintf("mkdir -p %s && rm -f %s && cat >%[2]s && chmod 755 %[2]s",
		ssh.Quote(dir), binary), checkout.Executor); err != nil {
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
	if err := session.Start(fmt.Sprintf("cd %s && exec %s runner 0 localhost %d",
		ssh.Quote(dir), binary, listener.Addr().(*net.TCPAddr).Port)); err != nil {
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
