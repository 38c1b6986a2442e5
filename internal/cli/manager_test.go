package cli

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"longtail/internal/seed/attach"
	"longtail/internal/testenv"
	"longtail/internal/vm"
)

var managerCalls = []string{"getuid", "eventfd2", "close", "socket$inet_tcp", "listen", "shutdown", "pipe", "tee"}

func freeAddress() string {
	port, _ := vm.FreePort()
	return fmt.Sprint("127.0.0.1:", port)
}

func startPeer(t *testing.T, checkout, name string, config object) *process {
	p := &process{
		Cmd: exec.CommandContext(t.Context(), filepath.Join(checkout, "bin", name), "-config",
			writeConfig(t, config)), t: t,
	}
	p.Stderr = &p.stderr
	t.Cleanup(func() { _ = p.Wait() })
	return p.start()
}

func startManager(t *testing.T, workdir string, more object) (manager *process, address string) {
	checkout, kernel, bare := testenv.SyzkallerDir(t), testenv.Kernel(t, false), t.TempDir()
	image, key := testenv.SSHImage(t)
	// With only the binaries in its checkout, it finds no seeds of its own.
	if err := os.Symlink(filepath.Join(checkout, "bin"), filepath.Join(bare, "bin")); err != nil {
		t.Fatal(err)
	}
	address = freeAddress()
	config := object{
		"target": "linux/amd64", "type": "qemu", "http": address, "rpc": "127.0.0.1:0", "workdir": workdir,
		"syzkaller": bare, "procs": 1,
		"image": image, "sshkey": key, "kernel_obj": filepath.Dir(kernel.Image), "reproduce": false,
		"enable_syscalls": managerCalls,
		"vm": object{
			"count": 1, "cpu": 1, "kernel": kernel.Image, "cmdline": "root=/dev/vda acpi=noirq tsc=reliable",
			"qemu_args":    "-accel tcg",
			"image_device": virtioDisk, "network_device": "virtio-net-pci",
		},
	}
	maps.Copy(config, more)
	return startPeer(t, checkout, "syz-manager", config), address
}

func TestARealManagerLoadsOurExportAndTakesOurSeeds(t *testing.T) {
	checkout, ours, theirs := testenv.SyzkallerDir(t), t.TempDir(), t.TempDir()
	db := filepath.Join(theirs, "corpus.db")
	for _, text := range []string{"getuid()", "r0 = eventfd2(0, EFD_NONBLOCK)\nclose(r0)"} {
		longtail(t, "corpus", "import", "--workdir", ours, "--descriptions", checkout,
			filepath.Dir(writeFile(t, "p", text))).exits(0)
	}
	longtail(t, "corpus", "export", "--workdir", ours, db).exits(0)

	manager, address := startManager(t, theirs, nil)
	manager.await("its pages", func() bool {
		status, _ := ask(t, "GET", "http://"+address+"/syscalls", nil)
		return status == 200
	})

	seeder := longtail(t, "seed", "attach", "--manager", "http://"+address, "--descriptions", checkout, "--interval",
		"1s", "--json").start()
	seeder.awaitLog("machine check is not over")
	manager.awaitLog(": 2 (0 seeds)")
	seeder.awaitLog("covered=8")
	_ = seeder.Process.Signal(os.Interrupt)
	var s attach.Summary
	seeder.exits(0).decode(&s)
	if s.Sent == 0 || s.Refused != 0 || s.CoveredBefore >= s.CoveredAfter ||
		strings.Contains(manager.stderr.String(), "broken") {
		t.Errorf("%+v\n%s", s, manager.stderr.String())
	}

	_ = manager.Process.Signal(os.Interrupt)
	_ = manager.Wait()
	var imported importResult
	longtail(t, "corpus", "import", "--workdir", ours, "--descriptions", checkout, "--json",
		db).exits(0).decode(&imported)
	if imported.New == 0 || len(imported.Unparsed) > 0 {
		t.Errorf("%+v", imported)
	}
}

func TestAttachNeedsAManager(t *testing.T) {
	port, _ := vm.FreePort()
	longtail(t, "seed", "attach", "--descriptions", "builtin", "--manager",
		fmt.Sprint("http://127.0.0.1:", port)).exits(1, "no syz-manager answers")
	longtail(t, "seed", "attach", "--descriptions", "builtin", "--manager", "127.0.0.1:1").exits(2, "--manager must be")
}

// Fuzzing starts before a hub has answered. This takes too many steps to be found by chance in that time.
const teeIntoBrokenPipe = `pipe(&(0x7f0000000000)={<r0=>0xffffffffffffffff, <r1=>0xffffffffffffffff})
pipe(&(0x7f0000000040)={<r2=>0xffffffffffffffff, <r3=>0xffffffffffffffff})
close(r1)
close(r2)
tee(r0, r3, 0x1, 0x0)`

func TestProgramsPassBothWaysThroughARealHub(t *testing.T) {
	checkout, workdir, theirs := testenv.SyzkallerDir(t), t.TempDir(), t.TempDir()
	if !exists(filepath.Join(checkout, "bin", "syz-hub")) {
		t.Skip("the checkout has no bin/syz-hub")
	}
	address := freeAddress()
	hub := startPeer(t, checkout, "syz-hub", object{
		"http": freeAddress(), "rpc": address, "workdir": t.TempDir(),
		"clients": []object{{"name": "lab", "key": "secret"}},
	})
	hub.awaitLog("serving rpc")
	keys := func(name, key string) object {
		return object{"name": name, "hub_client": "lab", "hub_addr": address, "hub_key": key, "hub_domain": "test"}
	}
	start := func(key string, args ...string) *process {
		config := keys("lab-longtail", key)
		maps.Copy(config, object{
			"workdir": workdir, "syzkaller": checkout, "procs": 2, "enable_syscalls": managerCalls,
			"vm": object{"kernel": testenv.Kernel(t, false).Image},
		})
		return longtail(t, append([]string{
			"fuzz", "--config", writeConfig(t, config), "--executor", "native", "--hub-interval", "1s",
		}, args...)...).start()
	}
	start("wrong").exits(1, "refuses this machine: unauthorized manager")
	// What it learns of tee is to come from syz-manager.
	p := start("secret", "--disable", "tee")
	p.await("programs at the hub", func() bool { return strings.Count(p.stderr.String(), "synced with the hub") >= 3 })
	p.interrupt()

	// syz-manager syncs once it has triaged its own corpus, and then only every ten minutes.
	own := t.TempDir()
	longtail(t, "corpus", "import", "--workdir", own, "--descriptions", checkout,
		filepath.Dir(writeFile(t, "p", teeIntoBrokenPipe))).exits(0)
	longtail(t, "corpus", "export", "--workdir", own, filepath.Join(theirs, "corpus.db")).exits(0)
	manager, _ := startManager(t, theirs, keys("lab-manager", "secret"))
	received := regexp.MustCompile(`hub sync: .* recv: progs [1-9]\d*`)
	manager.await("its sync", func() bool { return received.MatchString(manager.stderr.String()) })
	_ = manager.Process.Signal(os.Interrupt)
	t.Log(received.FindString(manager.stderr.String()))
	if strings.Contains(manager.stderr.String(), "rejecting") {
		t.Error(manager.stderr.String())
	}

	p = start("secret")
	p.await("the manager's programs", func() bool {
		return regexp.MustCompile(`received=[1-9]\d* kept=[1-9]`).MatchString(p.stderr.String())
	})
	p.interrupt()
	t.Log(regexp.MustCompile(`sent=\d+ received=[1-9].*`).FindString(p.stderr.String()))
}
