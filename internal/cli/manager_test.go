package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/seed/attach"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

func TestARealManagerLoadsOurExportAndTakesOurSeeds(t *testing.T) {
	checkout, kernel := testenv.SyzkallerDir(t), testenv.Kernel(t, false)
	image, key := testenv.SSHImage(t)
	ours, theirs, bare := t.TempDir(), t.TempDir(), t.TempDir()
	db := filepath.Join(theirs, "corpus.db")
	for _, text := range []string{"getuid()", "r0 = eventfd2(0, EFD_NONBLOCK)\nclose(r0)"} {
		longtail(t, "corpus", "import", "--workdir", ours, "--descriptions", checkout, filepath.Dir(writeFile(t, "p", text))).exits(0)
	}
	longtail(t, "corpus", "export", "--workdir", ours, db).exits(0)

	// With only the binaries in its checkout, it finds no seeds of its own.
	if err := os.Symlink(filepath.Join(checkout, "bin"), filepath.Join(bare, "bin")); err != nil {
		t.Fatal(err)
	}
	port, _ := vm.FreePort()
	address := fmt.Sprint("127.0.0.1:", port)
	config := writeConfig(t, object{
		"target": "linux/amd64", "type": "qemu", "http": address, "rpc": "127.0.0.1:0", "workdir": theirs, "syzkaller": bare, "procs": 1,
		"image": image, "sshkey": key, "kernel_obj": filepath.Dir(kernel.Image), "reproduce": false,
		"enable_syscalls": []string{"getuid", "eventfd2", "close", "socket$inet_tcp", "listen", "shutdown", "pipe", "tee"},
		"vm": object{
			"count": 1, "cpu": 1, "kernel": kernel.Image, "cmdline": "root=/dev/vda acpi=noirq tsc=reliable", "qemu_args": "-accel tcg",
			"image_device": virtioDisk, "network_device": "virtio-net-pci",
		},
	})
	manager := &process{Cmd: exec.CommandContext(t.Context(), filepath.Join(checkout, "bin", "syz-manager"), "-config", config), t: t}
	manager.Stderr = &manager.stderr
	manager.start()
	t.Cleanup(func() { _ = manager.Wait() })
	manager.await("its pages", func() bool { status, _ := ask(t, "GET", "http://"+address+"/syscalls", nil); return status == 200 })

	seeder := longtail(t, "seed", "attach", "--manager", "http://"+address, "--descriptions", checkout, "--interval", "1s", "--json").start()
	seeder.awaitLog("machine check is not over")
	manager.awaitLog(": 2 (0 seeds)")
	seeder.awaitLog("covered=8")
	_ = seeder.Process.Signal(os.Interrupt)
	var s attach.Summary
	if seeder.exits(0).decode(&s); s.Sent == 0 || s.Refused != 0 || s.CoveredBefore >= s.CoveredAfter || strings.Contains(manager.stderr.String(), "broken") {
		t.Errorf("%+v\n%s", s, manager.stderr.String())
	}

	_ = manager.Process.Signal(os.Interrupt)
	_ = manager.Wait()
	var imported importResult
	longtail(t, "corpus", "import", "--workdir", ours, "--descriptions", checkout, "--json", db).exits(0).decode(&imported)
	if imported.New == 0 || len(imported.Unparsed) > 0 {
		t.Errorf("%+v", imported)
	}
}

func TestAttachNeedsAManager(t *testing.T) {
	port, _ := vm.FreePort()
	longtail(t, "seed", "attach", "--descriptions", "builtin", "--manager", fmt.Sprint("http://127.0.0.1:", port)).exits(1, "no syz-manager answers")
	longtail(t, "seed", "attach", "--descriptions", "builtin", "--manager", "127.0.0.1:1").exits(2, "--manager must be")
}
