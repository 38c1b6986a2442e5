package qemu

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"longtail/internal/hostdeps"
)

// Accel says how QEMU runs the guest's instructions.
type Accel string

// The choices of Accel.
const (
	Auto Accel = "auto"
	KVM  Accel = "kvm"
	TCG  Accel = "tcg"
)

// MarshalText implements encoding.TextMarshaler.
func (a Accel) MarshalText() ([]byte, error) { return []byte(a), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (a *Accel) UnmarshalText(text []byte) error {
	*a = Accel(text)
	if *a != Auto && *a != KVM && *a != TCG {
		return errors.New("the choices are auto, kvm and tcg")
	}
	return nil
}

// CheckKVM says why this user cannot have KVM, and what to do about it.
func CheckKVM() (problem, cure string) {
	device, err := os.OpenFile("/dev/kvm", os.O_RDWR, 0)
	if err == nil {
		device.Close()
		return "", ""
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	flags := strings.Fields(string(cpus))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "you may not open /dev/kvm", `run 'sudo usermod -aG kvm "$USER"', and log in again`
	case slices.Contains(flags, "vmx") || slices.Contains(flags, "svm"):
		return err.Error(), "run 'sudo modprobe kvm_intel' or kvm_amd; give a container '--device /dev/kvm'"
	case slices.Contains(flags, "hypervisor"):
		return "this machine is a guest with no virtualisation of its own", "turn nested virtualisation on in its host"
	}
	return "the CPU offers no virtualisation", "turn VT-x or AMD-V on in the firmware"
}

// stallPath names a file that marks KVM as stalling, until the host reboots.
func stallPath() (string, error) {
	hostBoot, hostErr := os.ReadFile(hostBootID)
	dir, dirErr := hostdeps.CacheDir("kvm-stalls")
	return filepath.Join(dir, strings.TrimSpace(string(hostBoot))), errors.Join(hostErr, dirErr)
}

// NoteKVMStalls records that emulation has booted a guest which KVM did not. A failure costs only the next wait.
func NoteKVMStalls() {
	if path, err := stallPath(); err == nil {
		_ = os.WriteFile(path, nil, 0o644)
	}
}

// KVMStalls says what NoteKVMStalls has recorded, and what to do about it.
func KVMStalls() (problem, cure string) {
	path, pathErr := stallPath()
	if _, err := os.Stat(path); pathErr != nil || err != nil {
		return "", ""
	}
	return "a guest that boots under emulation has stalled under KVM",
		"look in 'sudo dmesg' for KVM's complaint; to try KVM again, remove " + path
}
