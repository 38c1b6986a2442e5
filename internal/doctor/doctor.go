// Package doctor checks what longtail needs of its host.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"longtail/internal/exec/native"
	"longtail/internal/guests"
	"longtail/internal/hostdeps"
	"longtail/internal/kernel"
	"longtail/internal/vm/qemu"
)

// Check is one finding.
type Check struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Required is set if no kernel can be fuzzed without it.
	Required bool   `json:"required"`
	Detail   string `json:"detail"`
	Cure     string `json:"cure"`
}

// probe returns what it has found and, if that is not good enough, the cure.
type probe func(context.Context) (detail, cure string)

var probes = []struct {
	name     string
	required bool
	probe    probe
}{
	{"qemu", true, probeQEMU},
	{"kvm", false, probeKVM},
	{"compiler", true, probeCompiler},
	{"memory", true, probeMemory},
	{"cache", true, probeCache},
	{"disk", false, probeDisk},
	{"kernel build", false, needs("building kernels", func() error { return kernel.CheckHost("amd64") })},
	{"kernel source", false, has("the default kernel", kernel.SourcePackage)},
	{"clang", false, needs("--llvm and KMSAN", kernel.CheckClang)},
	{"binutils", false, has("lines in reports", hostdeps.Dep{Name: "addr2line", Package: "binutils"})},
	{"git", false, has("--patch and bisect", hostdeps.Git)},
	{"busybox", false, needs("shell and --setup", func() error { _, err := guests.FindBusyBox("amd64"); return err })},
	{"gdb", false, has("shell --gdb", hostdeps.GDB)},
}

// Run makes all checks.
func Run(ctx context.Context) (checks []Check) {
	for _, p := range probes {
		detail, cure := p.probe(ctx)
		checks = append(checks, Check{p.name, cure == "", p.required, detail, cure})
	}
	return checks
}

// needs takes the cure from the last line of an error, which is where hostdeps has it.
func needs(purpose string, check func() error) probe {
	return func(context.Context) (string, string) {
		if err := check(); err != nil {
			text := err.Error()
			return "missing, for " + purpose, strings.TrimSpace(text[strings.LastIndex(text, "\n")+1:])
		}
		return "for " + purpose, ""
	}
}

func has(purpose string, dep hostdeps.Dep) probe {
	return needs(purpose, func() error { return hostdeps.Require(purpose, dep) })
}

var qemuVersion = regexp.MustCompile(`version (\d+\.\d+)`)

func probeQEMU(ctx context.Context) (detail, cure string) {
	output, err := exec.CommandContext(ctx, "qemu-system-x86_64", "--version").Output()
	found := qemuVersion.FindStringSubmatch(string(output))
	if err != nil || found == nil {
		return "qemu-system-x86_64 is missing, or does not start", "sudo apt-get install qemu-system-x86"
	}
	// No release has had a second number above 2 since 3.0.
	if number, _ := strconv.ParseFloat(found[1], 64); number < 7.2 {
		return "version " + found[1] + " is older than any that is tested", "install QEMU 7.2 or later"
	}
	return "version " + found[1], ""
}

// probeKVM starts a machine with no kernel, since /dev/kvm can be open and still run none.
func probeKVM(ctx context.Context) (detail, cure string) {
	if problem, cure := qemu.CheckKVM(); problem != "" {
		return problem + ", so guests are emulated and many times slower", cure
	}
	if problem, cure := qemu.KVMStalls(); problem != "" {
		return problem, cure
	}
	cmd := exec.CommandContext(ctx, "qemu-system-x86_64", "-nodefaults", "-display", "none", "-nic", "none",
		"-accel", "kvm", "-cpu", "host", "-S", "-monitor", "stdio")
	var complaints strings.Builder
	cmd.Stdin = strings.NewReader("quit\n")
	cmd.Stderr = &complaints
	if err := cmd.Run(); err != nil {
		return "QEMU cannot use it: " + cmp.Or(strings.TrimSpace(complaints.String()), err.Error()),
			"stop any other hypervisor, and look in 'sudo dmesg' for KVM's complaint"
	}
	return "QEMU can use it", ""
}

func probeCompiler(ctx context.Context) (detail, cure string) {
	if _, err := native.CompileC(ctx, "amd64", "int main(void) { return 0; }"); err != nil {
		return "gcc cannot link a static program, as the guests' executor is", "sudo apt-get install gcc libc6-dev"
	}
	return "gcc links static programs", ""
}

func probeMemory(context.Context) (detail, cure string) {
	const leastMiB = 1536
	host := hostdeps.Available()
	detail = fmt.Sprintf("%d cores and %s MiB; guests of the usual size: %d", host.Cores,
		humanize.Comma(int64(host.MemoryMiB)), guests.Config{}.WithDefaults().DefaultVMs())
	if host.MemoryMiB < leastMiB {
		cure = "give this machine or its container 2 GiB, or try --memory 512"
	}
	return detail, cure
}

func probeCache(context.Context) (detail, cure string) {
	dir, err := hostdeps.CacheDir("")
	if err == nil {
		err = unix.Access(dir, unix.W_OK)
	}
	if err != nil {
		return "the cache directory cannot be written to", "set XDG_CACHE_HOME to a writable place"
	}
	return dir, ""
}

func probeDisk(context.Context) (detail, cure string) {
	// The default kernel's source and objects, and the booted guests.
	const neededGiB = 6
	dir, _ := hostdeps.CacheDir("")
	var disk unix.Statfs_t
	_ = unix.Statfs(dir, &disk)
	free := disk.Bavail * uint64(disk.Bsize)
	if free>>30 < neededGiB {
		cure = fmt.Sprintf("free %d GiB, or set XDG_CACHE_HOME to a larger disk", neededGiB)
	}
	return humanize.IBytes(free) + " free for the cache", cure
}
