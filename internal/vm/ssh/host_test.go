package ssh

import (
	"fmt"
	"strings"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/testenv"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
)

func TestAHostsKernelLogIsItsConsole(t *testing.T) {
	kernel := testenv.Kernel(t, false)
	image, key := testenv.SSHImage(t)
	port, err := vm.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	guest, err := qemu.Start(qemu.Config{
		Kernel: kernel.Image, Cmdline: []string{"root=/dev/vda", "console=ttyS0", "acpi=noirq", "tsc=reliable"},
		Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024,
		Image: image, ImageDevice: "drive if=virtio,format=raw,file=", NetworkDevice: "virtio-net-pci", SSHPort: port,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	host := Host{Address: fmt.Sprint("127.0.0.1:", port)}
	machine, err := Connect(t.Context(), host, Login{User: "root", Key: key}, crash.Starts, true)
	if err != nil {
		t.Fatal(err, guest.Console().Text())
	}
	defer machine.Close()
	const provoke = "echo 'BUG: made up' >/dev/kmsg; mount -t debugfs none /sys/kernel/debug; " +
		"echo WARNING >/sys/kernel/debug/provoke-crash/DIRECT"
	if _, err := machine.Run(provoke, nil); err != nil {
		t.Fatal(err)
	}
	<-machine.Console().Alarm()
	if console, _ := machine.Examine(); strings.Contains(console, "made up") ||
		!strings.Contains(console, "lkdtm_WARNING") {
		t.Error(console)
	}
	guest.Kill()
	<-machine.Down()
}
