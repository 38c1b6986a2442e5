// Package vm starts, watches and stops QEMU guests that have no disk and no network.
package vm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"longtail/internal/hostdeps"
)

// Limits on a guest's memory. Past 3 GiB, QEMU splits RAM around a hole, and a page's frame number
// no longer gives its place in the file.
const (
	MinMemoryMiB = 256
	MaxMemoryMiB = 3072
)

var qemu = hostdeps.Dep{Name: "qemu-system-x86_64", Package: "qemu-system-x86"}

// CheckHost returns an error, with its cure, if guests cannot be started here.
func CheckHost() error { return hostdeps.Require("running a guest", qemu) }

// Config describes a guest.
type Config struct {
	// Kernel is the path of a bzImage or vmlinux; Initramfs is a cpio archive.
	Kernel    string
	Initramfs []byte
	Cmdline   []string
	// Accel is KVM or TCG; see Accel.Candidates.
	Accel           Accel
	CPUs, MemoryMiB int
	// Alarm, if set, says whether a console line starts a crash report.
	Alarm func(line string) bool
}

// Guest is a running QEMU.
type Guest struct {
	// RAM is the guest's physical memory. The guest may change it at any time, in any way.
	// It stays readable until Close, even after QEMU has exited.
	RAM     []byte
	Console *Console

	process    *os.Process
	exited     chan struct{}
	complaints *Console
}

// Start boots a guest. It does not wait for the kernel to come up.
func Start(cfg Config) (*Guest, error) {
	if err := CheckHost(); err != nil {
		return nil, err
	}
	ram, err := memoryFile("guest-ram", nil, cfg.MemoryMiB<<20)
	if err != nil {
		return nil, err
	}
	defer ram.Close()
	initramfs, err := memoryFile("initramfs", cfg.Initramfs, len(cfg.Initramfs))
	if err != nil {
		return nil, err
	}
	defer initramfs.Close()
	g := &Guest{Console: newConsole(cfg.Alarm), complaints: newConsole(nil), exited: make(chan struct{})}
	if g.RAM, err = unix.Mmap(int(ram.Fd()), 0, cfg.MemoryMiB<<20, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return nil, fmt.Errorf("mapping the guest's memory: %w", err)
	}
	cmd := exec.Command(qemu.Name, cfg.arguments()...)
	cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = []*os.File{ram, initramfs}, g.Console, g.complaints
	// With a group of its own, QEMU does not see Ctrl-C and pass for a guest that died.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	go func() {
		// The kernel sends Pdeathsig when the thread that forked ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
			close(g.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, errors.Join(fmt.Errorf("starting QEMU: %w", err), unix.Munmap(g.RAM))
	}
	g.process = cmd.Process
	return g, nil
}

// memoryFile returns a file with no name, so that nothing is left behind however longtail ends.
func memoryFile(name string, content []byte, size int) (*os.File, error) {
	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("making %s: %w", name, err)
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(content)
	if err = errors.Join(err, file.Truncate(int64(size))); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (cfg Config) arguments() []string {
	cpu := "qemu64"
	if cfg.Accel == KVM {
		cpu = "host"
	}
	return []string{
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none", "-serial", "stdio",
		"-accel", string(cfg.Accel), "-cpu", cpu, "-smp", strconv.Itoa(cfg.CPUs), "-m", strconv.Itoa(cfg.MemoryMiB),
		"-machine", "pc,memory-backend=ram",
		"-object", fmt.Sprintf("memory-backend-file,id=ram,size=%dM,mem-path=/proc/self/fd/3,share=on", cfg.MemoryMiB),
		"-kernel", cfg.Kernel, "-initrd", "/proc/self/fd/4", "-append", strings.Join(cfg.Cmdline, " "),
	}
}

// Exited is closed once QEMU has ended and all its output has been read.
func (g *Guest) Exited() <-chan struct{} { return g.exited }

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
	return unix.Munmap(g.RAM)
}
