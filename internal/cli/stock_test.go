package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"longtail/internal/campaign"
	"longtail/internal/testenv"
	"longtail/internal/vm"
	"longtail/internal/vm/qemu"
	"longtail/internal/vm/ssh"
)

type object = map[string]any

func writeConfig(t *testing.T, config object) string {
	text, _ := json.MarshalIndent(config, "", "\t")
	return writeFile(t, "config.json", "# A comment.\n"+string(text))
}

const virtioDisk = "drive if=virtio,format=raw,file="

func TestStockExecutorRunsProgramsInEachSandbox(t *testing.T) {
	checkout := testenv.SyzkallerDir(t)
	testenv.Kernel(t, false)
	program := writeFile(t, "p", "r0 = eventfd(0)\nclose(r0)\nclose(r0)\nsetgid(7)\npause()")
	for sandbox, setgid := range map[string]int{"none": 0, "setuid": 1, "namespace": 22} {
		var result runResult
		longtail(t, "run", "--json", "--executor", "syz", "--syzkaller", checkout, "--sandbox", sandbox,
			program).exits(0).decode(&result)
		var errnos []int
		for _, call := range result.Calls {
			errnos = append(errnos, call.Errno)
		}
		if got, want := fmt.Sprint(errnos), fmt.Sprint([]int{0, 0, 9, setgid, -1}); got != want ||
			result.Calls[0].Coverage == 0 {
			t.Errorf("%s: %+v, want %s", sandbox, result, want)
		}
	}
	// It labels files, which the default kernel's lack of SELinux refuses.
	longtail(t, "run", "--executor", "syz", "--syzkaller", checkout, "--sandbox", "android", program).exits(1,
		"sandbox android", "setfilecon")
}

func TestAnExecutorFromAnotherRevisionIsRefused(t *testing.T) {
	checkout, other := testenv.SyzkallerDir(t), t.TempDir()
	testenv.Kernel(t, false)
	script := `ln -s "$0/sys" "$0/bin" . && git init -q && git -c user.name=t -c user.email=t@localhost commit -q --allow-empty -m t`
	cmd := exec.Command("sh", "-c", script, checkout)
	cmd.Dir = other
	if cmd.Run() != nil {
		t.Fatal("cannot make a checkout")
	}
	longtail(t, "run", "--executor", "syz", "--syzkaller", other, writeFile(t, "p", "getpid()")).exits(1,
		"revision mismatch", "1e72964b0")
}

func TestStockExecutorFindsAMagicValue(t *testing.T) {
	p := longtail(t, "fuzz", "--executor", "syz", "--syzkaller", testenv.SyzkallerDir(t), "--workdir", t.TempDir(),
		"--vms", "1",
		"--kernel", testenv.Kernel(t, true).Image, "--enable", "openat$planted,ioctl$PLANTED_KEY").start()
	p.awaitLog("WARNING in planted_key")
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0, "crashes   1")
}

func TestAManagerConfigOverSSH(t *testing.T) {
	checkout, workdir := testenv.SyzkallerDir(t), t.TempDir()
	kernel := testenv.Kernel(t, false)
	image, key := testenv.SSHImage(t)
	config := writeConfig(t, object{
		"target": "linux/amd64", "type": "qemu", "http": ":0", "workdir": workdir, "syzkaller": checkout,
		"image": image, "sshkey": key, "procs": 2,
		"enable_syscalls": []string{
			"getpid", "pipe", "read", "write", "close", "socket$inet_udp", "socket$can_raw", "syz_open_procfs",
			"syz_open_dev$dri", "openat$sysfs",
		},
		"vm": object{
			"count": 2, "kernel": kernel.Image, "cmdline": "root=/dev/vda acpi=noirq tsc=reliable",
			"qemu_args":    "-enable-kvm -cpu host,migratable=off",
			"image_device": virtioDisk, "network_device": "virtio-net-pci",
		},
	})
	before, _ := os.ReadFile(image)
	var s campaign.Summary
	longtail(t, "fuzz", "--config", config, "--max-execs", "150", "--json", "--disable", "openat$sysfs").exits(0,
		"have no effect", "http").decode(&s)
	if s.Executor != "syz" || s.VMs != 2 || s.Execs != 150 || s.Coverage < 500 || s.Corpus == 0 || s.Crashes != 0 ||
		s.DisabledCalls["socket$can_raw"] == "" || s.DisabledCalls["syz_open_dev$dri"] == "" ||
		s.DisabledCalls["syz_open_procfs"] != "" {
		t.Errorf("%+v", s)
	}
	if after, _ := os.ReadFile(image); string(before) != string(after) {
		t.Error("the image was written to")
	}
}

func TestAnIsolatedMachine(t *testing.T) {
	checkout := testenv.SyzkallerDir(t)
	kernel := testenv.Kernel(t, true)
	image, key := testenv.SSHImage(t)
	port, err := vm.FreePort()
	if err != nil {
		t.Fatal(err)
	}
	guest, err := qemu.Start(qemu.Config{
		Kernel: kernel.Image, Cmdline: []string{"root=/dev/vda", "console=ttyS0", "acpi=noirq", "tsc=reliable"},
		Accel: qemu.TCG, CPUs: 1, MemoryMiB: 1024,
		Image: image, ImageDevice: virtioDisk, NetworkDevice: "virtio-net-pci", SSHPort: port,
	})
	if err != nil {
		t.Fatal(err)
	}
	defer guest.Close()
	address := fmt.Sprint("127.0.0.1:", port)
	remote, err := ssh.Login{User: "root", Key: key}.Await(t.Context(), address, 5*time.Minute)
	if err != nil {
		t.Fatal(err, guest.Console().Text())
	}
	remote.Close()
	config := object{
		"type": "isolated", "workdir": t.TempDir(), "syzkaller": checkout, "sshkey": key, "procs": 1,
		"vm": object{"targets": []string{address}, "target_dir": "/tmp/it's here"},
	}
	p := longtail(t, "fuzz", "--config", writeConfig(t, config), "--descriptions", "builtin", "--enable",
		"openat$planted,ioctl$PLANTED_KEY").start()
	p.awaitLog("WARNING in planted_key")
	_ = p.Process.Signal(os.Interrupt)
	p.exits(0, "crashes   1")

	config["ssh_user"] = "nobody"
	longtail(t, "fuzz", "--config", writeConfig(t, config)).exits(1, "refuses to log in nobody")
}
