package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"longtail/internal/doctor"
	"longtail/internal/testenv"
)

func TestAShellRunsACommandInASharedFolder(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	share := filepath.Dir(writeFile(t, "in", "from the host\n"))
	var result struct {
		Status int
		Output string
	}
	longtail(t, "shell", "--json", "--share", share, "--setup", writeFile(t, "setup", "\ufeffecho set >/made\r\n"),
		"--run", `id -u; cat /made /share/in; seq 3000 | tee /share/out >&2; exit 7`).exits(7).decode(&result)
	out, _ := os.ReadFile(filepath.Join(share, "out"))
	if result.Status != 7 || !strings.HasSuffix(string(out), "\n3000\n") ||
		result.Output != "0\nset\nfrom the host\n"+string(out) {
		t.Errorf("%d, with %d bytes: %.100q", result.Status, len(result.Output), result.Output)
	}
}

func TestAKernelWithoutACPIHasAllItsCPUs(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	longtail(t, "shell", "--cpus", "2", "--cmdline", "acpi=off", "--run", "echo $(nproc) CPUs").exits(0, "2 CPUs")
}

func TestAShellHasTheReproducer(t *testing.T) {
	t.Parallel()
	p := longtail(t, "shell", keyFile(t, "0x7a3f19c4d2e8b605"), "--kernel", testenv.Kernel(t, true).Image, "--cpus", "1")
	p.Stdin = strings.NewReader("echo $((6 * 7))\nsleep 1; ./repro; sleep 600\n")
	p.exits(255, "guest:", "42", "The kernel has crashed: WARNING in planted_key")
}

func TestGDBStopsAtTheReport(t *testing.T) {
	t.Parallel()
	p := longtail(t, "shell", keyFile(t, "0x7a3f19c4d2e8b605"), "--kernel", testenv.Kernel(t, true).Image, "--gdb")
	p.Stdin = strings.NewReader("info symbol $pc\n")
	p.exits(0, "Breakpoint", "__warn", "in section .text", "kernel/panic.c:", "planted_ioctl (...)")
	// The frames of the trap's handler would end before the driver's.
	if !regexp.MustCompile(`#0 .*planted_key \(`).MatchString(p.stdout.String()) {
		t.Error(p.stdout.String())
	}
}

func TestAGuestOfEightGiB(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	config := writeConfig(t, object{"vm": object{"mem": 8192, "qemu_args": "-machine q35 -cpu host,migratable=off"}})
	var result struct{ Execs, Coverage int }
	longtail(t, "fuzz", "--config", config, "--workdir", t.TempDir(), "--procs", "1", "--enable", "pipe2,write",
		"--max-execs", "100", "--json").exits(0).decode(&result)
	if result.Execs != 100 || result.Coverage < 100 {
		t.Errorf("%+v", result)
	}
}

func TestTheDoctorGivesCures(t *testing.T) {
	longtail(t, "doctor").exits(0, "qemu", "gcc links static programs")
	var result struct{ Checks []doctor.Check }
	p := longtail(t, "doctor", "--json")
	p.Env = append(p.Env, "PATH=")
	p.exits(1, "sudo apt-get install qemu-system-x86").decode(&result)
	for _, check := range result.Checks {
		if check.OK != (check.Cure == "") {
			t.Errorf("%+v", check)
		}
	}
}
