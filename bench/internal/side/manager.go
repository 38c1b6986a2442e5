package side

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// MemoryMiB is that of every guest.
const MemoryMiB = 1024

// Manager is what syz-manager is given.
type Manager struct {
	Kernel, Checkout, Workdir string
	// Image holds the paths of its disk image and of the key.
	Image                    [2]string
	Procs, Slowdown, RPCPort int
}

// Image returns the paths of syz-manager's disk image and of its key.
func Image(out string) ([2]string, error) {
	return Kept(out, "image", func(dir string) ([2]string, error) {
		image, key, err := testenv.MakeSSHImage(dir)
		return [2]string{image, key}, err
	})
}

// Config returns the config of a manager with one emulated guest, which reproduces nothing.
func (m Manager) Config() map[string]any {
	// syz-manager multiplies its timeouts by 10 if it sees the first spelling.
	accel := "-accel tcg"
	if m.Slowdown == 1 {
		accel = "-machine accel=tcg"
	}
	// It gets longtail's own tuning of the guest. Its init is the image's, and it sets its own panics.
	cmdline := slices.DeleteFunc(qemu.Config{}.InitramfsCmdline(), func(option string) bool {
		return strings.HasPrefix(option, "rdinit") || strings.Contains(option, "panic")
	})
	return map[string]any{
		"target": "linux/amd64", "type": "qemu", "rpc": fmt.Sprint("127.0.0.1:", m.RPCPort), "http": "",
		"workdir": m.Workdir, "syzkaller": m.Checkout, "kernel_obj": filepath.Dir(m.Kernel),
		"image": m.Image[0], "sshkey": m.Image[1], "procs": m.Procs, "sandbox": "none", "reproduce": false,
		"vm": map[string]any{
			"count": 1, "cpu": 1, "mem": MemoryMiB, "kernel": m.Kernel, "qemu_args": accel,
			"cmdline": strings.Join(append(cmdline, "root=/dev/vda", "acpi=noirq",
				fmt.Sprint("dummy_hcd.num=", m.Procs)), " "),
			"image_device": "drive if=virtio,format=raw,file=", "network_device": "virtio-net-pci",
		},
	}
}

// ManagerReady is in the line of its log after which a manager fuzzes.
const ManagerReady = "machine check:"

var execTotal = regexp.MustCompile(`exec total=(\d+)`)

// ManagerExecs returns the last count of executions in a manager's log.
func ManagerExecs(log string) (total float64) {
	if totals := execTotal.FindAllStringSubmatch(log, -1); len(totals) > 0 {
		total, _ = strconv.ParseFloat(totals[len(totals)-1][1], 64)
	}
	return total
}
