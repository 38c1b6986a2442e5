// Package qemu starts, watches and stops guests, which have no route out.
package qemu

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/hostdeps"
	"longtail/internal/vm"
)

// Limits on the memory of a guest. Without further options, its CPUs have 40 bits of address, shared with its devices.
const (
	MinMemoryMiB = 256
	MaxMemoryMiB = 512 << 10
)

// Config describes a guest.
type Config struct {
	// Arch is "arm64" or, with any other value, amd64.
	Arch string
	// QEMU is the program to run, if not the usual one; Args is added to its command line.
	QEMU string
	Args []string
	// Kernel is the path of a bootable image, or "" to boot from the disk. Initramfs is a cpio archive.
	Kernel    string
	Initramfs []byte
	// Files is another such archive, which is unpacked over the first.
	Files   []byte
	Cmdline []string
	// Accel is KVM or TCG.
	Accel           Accel
	CPUs, MemoryMiB int
	// CPUFlags changes the features of the best CPU that the accelerator has.
	CPUFlags []string
	// BootLimit, if set, replaces the usual time that a boot may take.
	BootLimit time.Duration
	// Alarm, if set, says whether a console line starts a crash report.
	Alarm func(line string) bool

	// Image is a disk, which is never written to. ImageDevice is as in syzkaller's configs.
	Image, ImageDevice string
	// With an SSHPort, the guest has a card of type NetworkDevice, and that loopback port leads to its port 22.
	SSHPort       int
	NetworkDevice string
	// WithPort gives the guest a virtio serial port, whose other end is Guest.Port.
	WithPort bool
	// WithTerminal gives it a terminal in the place of that; see TerminalDevice.
	WithTerminal bool
}

func (cfg Config) program() string { return cmp.Or(cfg.QEMU, cfg.board().qemu.Name) }

func (cfg Config) ramBytes() int64 { return int64(cfg.MemoryMiB) << 20 }

// CheckHost returns an error, with its cure, if the guest cannot be started here.
func (cfg Config) CheckHost() error {
	return hostdeps.Require("running a guest", hostdeps.Dep{Name: cfg.program(), Package: cfg.board().qemu.Package})
}

// Guest is a running QEMU, and a vm.Machine.
type Guest struct {
	// RAM stays readable until Close, even after QEMU has exited.
	RAM  RAM
	Port *os.File

	cfg                 Config
	ram, monitor        *os.File
	process             *os.Process
	exited              chan struct{}
	exitErr             error
	qmp                 *monitor
	cpuThreads          []cpuThread
	console, complaints *vm.Console
}

// Start boots a guest. It does not wait for the kernel to come up.
func Start(cfg Config) (*Guest, error) { return start(cfg, nil) }

// start runs QEMU. Given the RAM of a snapshot, QEMU waits for the rest of it.
func start(cfg Config, savedRAM *os.File) (_ *Guest, err error) {
	if err := cfg.CheckHost(); err != nil {
		return nil, err
	}
	g := &Guest{
		cfg: cfg, console: vm.NewConsole(cfg.Alarm), complaints: vm.NewConsole(nil), exited: make(chan struct{}),
	}
	var initramfs, monitor, port *os.File
	defer func() {
		closeAll(initramfs, monitor, port)
		if err != nil {
			_ = g.release()
		}
	}()
	g.ram, err = MemoryFile("guest-ram", nil, cfg.MemoryMiB<<20)
	if err != nil {
		return nil, err
	}
	g.RAM.hasHole = cfg.hasHole()
	g.RAM.Bytes, err = unix.Mmap(int(g.ram.Fd()), 0, cfg.MemoryMiB<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping the guest's memory: %w", err)
	}
	archives := slices.Concat(cfg.Initramfs, cfg.Files)
	initramfs, err = MemoryFile("initramfs", archives, len(archives))
	if err == nil {
		g.monitor, monitor, err = socketPair("monitor")
	}
	if err == nil && (cfg.WithPort || cfg.WithTerminal) {
		g.Port, port, err = socketPair("port")
	}
	cmd := exec.Command(cfg.program(), cfg.arguments()...)
	if err == nil && savedRAM != nil {
		cmd.Args, err = append(cmd.Args, "-incoming", "defer"), copyWritten(g.ram, savedRAM, cfg.ramBytes())
	}
	if err != nil {
		return nil, err
	}
	cmd.ExtraFiles = []*os.File{g.ram, initramfs, monitor, port}
	cmd.Stdout = g.console
	cmd.Stderr = g.complaints
	// With a group of its own, QEMU does not see Ctrl-C and pass for a guest that died.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the thread that forked ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			g.exitErr = cmd.Wait()
			close(g.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting QEMU: %w", err)
	}
	g.process = cmd.Process
	return g, nil
}

// MemoryFile returns a file with no name, so that nothing is left behind however longtail ends.
func MemoryFile(name string, content []byte, size int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(content)
	err = errors.Join(err, file.Truncate(int64(size)))
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// Console implements vm.Machine.
func (g *Guest) Console() *vm.Console { return g.console }

// Down implements vm.Machine.
func (g *Guest) Down() <-chan struct{} { return g.exited }

// Complaints returns what QEMU itself has printed.
func (g *Guest) Complaints() string { return strings.TrimSpace(g.complaints.Text()) }

// Kill ends QEMU and waits for it.
func (g *Guest) Kill() {
	_ = g.process.Kill()
	<-g.exited
}

// Close kills the guest and frees its memory.
func (g *Guest) Close() error {
	g.Kill()
	return g.release()
}

func (g *Guest) release() error {
	closeAll(g.ram, g.monitor, g.Port)
	if g.qmp != nil {
		g.qmp.conn.Close()
	}
	return unix.Munmap(g.RAM.Bytes)
}

// closeAll closes files, of which some may be nil or closed.
func closeAll(files ...*os.File) {
	for _, file := range files {
		file.Close()
	}
}
