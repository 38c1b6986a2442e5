package qemu

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"longtail/internal/hostdeps"
)

// An emulated boot takes ten seconds or more, and most commands boot the same guest as the last one did.
// So booted guests are kept, each in a file that holds its RAM and then a savedBoot. Each takes some 300 MiB.
const bootsKept = 8

const hostBootID = "/proc/sys/kernel/random/boot_id"

type savedBoot struct {
	Devices []byte
	Console string
}

// bootPath returns where a guest's boot is kept, or "" if it is not to be.
func (cfg Config) bootPath() string {
	// The user's own arguments may name files, which can change.
	if cfg.Accel != TCG || len(cfg.Args)+len(cfg.CPUFlags) > 0 {
		return ""
	}
	program, pathErr := exec.LookPath(cfg.program())
	info, statErr := os.Stat(program)
	kernel, kernelErr := os.ReadFile(cfg.Kernel)
	// These files are never synced, and guests' clocks run at the rate of this machine's.
	hostBoot, hostErr := os.ReadFile(hostBootID)
	dir, dirErr := hostdeps.CacheDir("boots")
	if errors.Join(pathErr, statErr, kernelErr, hostErr, dirErr) != nil {
		return ""
	}
	key := fmt.Sprintf("%s %d %s %x %x %q %s %d %d", program, info.ModTime().UnixNano(), hostBoot,
		sha256.Sum256(kernel), sha256.Sum256(slices.Concat(cfg.Initramfs, cfg.Files)), cfg.Cmdline, cfg.Arch,
		cfg.CPUs, cfg.MemoryMiB)
	return filepath.Join(dir, fmt.Sprintf("%x", sha256.Sum256([]byte(key)))[:32])
}

// StartBooted returns a guest as KeepBoot has left one like it, with its console, or else nil.
func StartBooted(cfg Config) *Guest {
	path := cfg.bootPath()
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	var saved savedBoot
	err = json.NewDecoder(io.NewSectionReader(file, cfg.ramBytes(), maxMonitorBytes)).Decode(&saved)
	var g *Guest
	if err == nil {
		g, err = (&Snapshot{cfg: cfg, ram: file, devices: saved.Devices}).Start()
	}
	if err != nil {
		_ = os.Remove(path)
		return nil
	}
	_ = os.Chtimes(path, time.Time{}, time.Now())
	fmt.Fprint(g.console, saved.Console)
	return g
}

// KeepBoot saves a guest that has just booted for StartBooted. A failure costs only the next boot's time.
func (g *Guest) KeepBoot() {
	path := g.cfg.bootPath()
	if path == "" {
		return
	}
	// It has no name until it is whole.
	file, err := os.OpenFile(filepath.Dir(path), unix.O_TMPFILE|os.O_RDWR, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	saved := savedBoot{Console: g.console.Text()}
	saved.Devices, err = g.saveTo(file)
	if err != nil || json.NewEncoder(io.NewOffsetWriter(file, g.cfg.ramBytes())).Encode(saved) != nil {
		return
	}
	_ = unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
	dropOldBoots(filepath.Dir(path))
}

func dropOldBoots(dir string) {
	entries, _ := os.ReadDir(dir)
	var files []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, old := range files[min(len(files), bootsKept):] {
		_ = os.Remove(filepath.Join(dir, old.Name()))
	}
}
