package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"longtail/internal/crash"
	"longtail/internal/kernel"
	"longtail/internal/testenv"
)

// drillKernels returns the images or build directories that LONGTAIL_KERNELS lists, or skips the test.
func drillKernels(t *testing.T) []string {
	kernels := strings.Fields(os.Getenv("LONGTAIL_KERNELS"))
	if len(kernels) == 0 {
		t.Skip("set LONGTAIL_KERNELS to kernels with their build directories")
	}
	return kernels
}

// sanitizedBugs gives the call of testdata/sanitized that each option makes a bug of, and its title.
var sanitizedBugs = map[string][2]string{
	"KASAN":          {"OVERRUN", "KASAN: slab-out-of-bounds Write in sanitized_overrun"},
	"KMSAN":          {"REVEAL", "KMSAN: kernel-infoleak in sanitized_reveal"},
	"KCSAN":          {"COUNT", "KCSAN: data-race in sanitized_count / sanitized_count"},
	"DEBUG_KMEMLEAK": {"FORGET", "memory leak in sanitized_forget"},
}

// TestDrillEachKernelShowsItsBugs boots, fuzzes, reports a bug with its line, and reproduces it from a snapshot.
func TestDrillEachKernelShowsItsBugs(t *testing.T) {
	for i, path := range drillKernels(t) {
		config, err := kernel.ReadConfig(path)
		if err != nil {
			t.Fatal(err)
		}
		for option, bug := range sanitizedBugs {
			if config[option] == "y" {
				t.Run(fmt.Sprint(i, "/", option), func(t *testing.T) { findSanitizedBug(t, path, bug[0], bug[1]) })
			}
		}
	}
}

func findSanitizedBug(t *testing.T, path, call, title string) {
	workdir := t.TempDir()
	args := []string{
		"fuzz", "--workdir", workdir, "--kernel", path, "--module", "testdata/sanitized", "--vms", "1",
		"--enable", "openat$gen_sanitized,ioctl$gen_sanitized_SANITIZED_" + call, "--max-crashes", "1", "--duration", "5m",
		fmt.Sprint("--leaks=", crash.IsLeak(title)),
	}
	p := longtail(t, append(args, strings.Fields(os.Getenv("LONGTAIL_FLAGS"))...)...).exits(0, title)
	if log := p.stderr.String(); strings.Contains(log, "snapshot") || strings.Contains(log, "cannot be saved") {
		t.Error(log)
	}
	saved, err := crash.NewStore(workdir).Find(title)
	if err != nil || !strings.Contains(saved.Read("report0"), "sanitized.c:") || saved.ReproducerFile(crash.ReproCFile) == "" {
		t.Errorf("%v\n%s\n%s\n%s", err, saved.Read("report0"), saved.Read("repro.stats"), p.stderr.String())
	}
}

// TestDrillUnderKVM runs longtail inside one of its own emulated guests, whose CPU has AMD's virtualisation.
func TestDrillUnderKVM(t *testing.T) {
	needDrills(t)
	fragments := []string{"../testenv/debug.config", writeFile(t, "share.config", "CONFIG_VIRTIO_MENU=y\n")}
	outer, err := kernel.Build(t.Context(), kernel.Options{Fragments: fragments})
	if err != nil {
		t.Fatal(err)
	}
	cache, _ := os.UserCacheDir()
	self, _ := filepath.Abs(os.Args[0])
	inner := fmt.Sprintf(`export LONGTAIL_TEST_MAIN=1 XDG_CACHE_HOME=%s PATH=/usr/bin:/bin TMPDIR=/run
		%[2]s doctor | grep kvm
		%[2]s fuzz --accel kvm --kernel %[3]s --memory 512 --vms 1 --workdir /run/w --max-crashes 1 \
			--enable 'openat$planted,ioctl$PLANTED_LABEL' &&
		%[2]s crash list --workdir /run/w && %[2]s crash show planted_label --workdir /run/w`,
		cache, self, testenv.Kernel(t, true).Image)
	outerScript := fmt.Sprintf(`set -e; ip link set lo up; cd /share
		mount -o bind /dev dev; mount -t proc proc proc; mount -t tmpfs run run; chroot . /bin/sh %s`,
		writeFile(t, "inner.sh", inner))
	// The executor is compiled here first, since the guest cannot write to the cache.
	longtail(t, "run", writeFile(t, "p", "getpid()")).exits(0)
	// The emulator's sizes of XSAVE areas do not agree with each other, as KVM passes them on.
	config := writeConfig(t, object{"vm": object{"mem": 4096, "qemu_args": "-cpu max,xsave=off"}})
	p := longtail(t, "shell", "--config", config, "--kernel", outer.Image, "--cmdline", "lockdep.prove_locking=0",
		"--share", "/", "--read-only", "--run", outerScript)
	p.exits(0, "QEMU can use it", "accel=kvm", "planted.c:", "Crashed in 5 of 5 runs")
	t.Log(p.stdout.String())
	if strings.Contains(p.stdout.String(), "snapshot") {
		t.Error("a snapshot has failed")
	}
}
