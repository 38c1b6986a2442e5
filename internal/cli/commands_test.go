package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"longtail/internal/testenv"
	"longtail/internal/version"
)

func TestBadUsageExitsWith2(t *testing.T) {
	longtail(t, "fuz").exits(2, "fuzz")
	longtail(t, "kernel").exits(2, "build, check")
	longtail(t, "fuzz", "--accel", "xen").exits(2, "auto, kvm and tcg")
	longtail(t, "fuzz", "--procs", "99").exits(2, "from 1 to 16")
	longtail(t, "fuzz", "--enable", "opnat").exits(2, "did you mean openat?")
	longtail(t, "fuzz", "--enable", "listen").exits(2, "listen: no enabled call makes sock")
}

func TestTheVersionIsTheBuilds(t *testing.T) {
	longtail(t, "--version").exits(0, "longtail version "+version.Number)
	pages := t.TempDir()
	longtail(t, "man-pages", pages).exits(0)
	if page, _ := os.ReadFile(filepath.Join(pages, "longtail-crash-list.1")); !strings.Contains(string(page), "workdir") {
		t.Errorf("%s", page)
	}
}

func TestMissingProgramsComeWithTheirInstallLine(t *testing.T) {
	p := longtail(t, "fuzz", "--workdir", t.TempDir())
	p.Env = append(p.Env, "PATH=")
	p.exits(1, "qemu-system-x86_64", "sudo apt-get install qemu-system-x86")
	p = longtail(t, "kernel", "build")
	p.Env = append(p.Env, "PATH=", "XDG_CACHE_HOME="+t.TempDir())
	p.exits(1, "sudo apt-get install bc bison flex gcc")
}

func TestAFileThatIsNoKernel(t *testing.T) {
	longtail(t, "fuzz", "--kernel", writeFile(t, "notes", "hello")).exits(1, "not an x86-64 or arm64 Linux kernel",
		"arch/x86/boot/bzImage")
	longtail(t, "fuzz", "--kernel", os.Args[0]).exits(1, "some other ELF file")
}

func TestAReadOnlyWorkdir(t *testing.T) {
	workdir := t.TempDir()
	if err := os.Chmod(workdir, 0o555); err != nil {
		t.Fatal(err)
	}
	p := longtail(t, "fuzz", "--workdir", workdir)
	if os.Geteuid() == 0 {
		// Root writes anywhere. The child reaches its own program through /proc.
		p.Path = "/proc/self/exe"
		p.Dir = "/"
		p.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	p.exits(1, "cannot write to the workdir", "permission denied", "--workdir")
}

func TestKernelCheckSaysWhatEachOptionCosts(t *testing.T) {
	config := writeFile(t, ".config", "CONFIG_X86_64=y\n# CONFIG_KCOV is not set\n")
	longtail(t, "kernel", "check", config).exits(1, "CONFIG_KCOV=y", "only errnos guide", "required")
	longtail(t, "kernel", "check", config, "--json").exits(1, `{"problems":[{"option":"CONFIG_BLK_DEV_INITRD=y"`)
}

func TestProgCheck(t *testing.T) {
	good, loose, bad := writeFile(t, "good", "getpid()\r\n"), writeFile(t, "loose", "close()"),
		writeFile(t, "bad", "\nbind$inet4()")
	longtail(t, "prog", "check", good, loose).exits(0, "ok, 1 calls")
	longtail(t, "prog", "check", "--strict", loose).exits(1, "close takes 1 arguments")
	p := longtail(t, "prog", "check", "--json", bad, good).exits(1, `"valid":false`, "bad:2:1: unknown call",
		"did you mean bind$inet?", `"calls":["getpid"]`)
	if strings.Count(p.stdout.String(), "\n") != 2 {
		t.Error(p.stdout.String())
	}
}

func TestOwnDescriptionsFromExtractionToARun(t *testing.T) {
	t.Parallel()
	testenv.Kernel(t, false)
	file := writeFile(t, "own.txt",
		"include <linux/fcntl.h>\ndefine OWN F_GETFL\nfcntl$own(fd fd, cmd const[OWN])\nother = O_NOTHING\n")
	both := "builtin," + file
	longtail(t, "desc", "check", file).exits(1, `own.txt:3:14: unknown type "fd"`)
	longtail(t, "desc", "check", both).exits(1, "unknown constant OWN", "desc extract")
	longtail(t, "desc", "extract", both).exits(0, "not in the included headers: O_NOTHING")
	longtail(t, "desc", "check", both).exits(0, "calls and")
	if consts, _ := os.ReadFile(file + ".const"); !strings.Contains(string(consts), "\nOWN = 3\n") {
		t.Errorf("%s", consts)
	}
	var result runResult
	program := writeFile(t, "p", "r0 = eventfd(0)\nfcntl$own(r0, AUTO)\nfcntl$own(0x63, AUTO)\npause()")
	longtail(t, "run", "--json", "--cover", "--descriptions", both, program).exits(0).decode(&result)
	var errnos []int
	for _, call := range result.Calls {
		errnos = append(errnos, call.Errno)
		if call.Coverage == 0 || call.Coverage != len(call.Blocks) {
			t.Errorf("%+v", call)
		}
	}
	if !slices.Equal(errnos, []int{0, 0, 9, -1}) {
		t.Error(errnos)
	}
}

func TestRunShowsACrashAndGoesOn(t *testing.T) {
	t.Parallel()
	const open = `r0 = openat$planted(AUTO, &AUTO='/dev/longtail_planted\x00', AUTO, AUTO)` +
		"\nioctl$PLANTED_RESIZE(r0, AUTO, 8)"
	fault := writeFile(t, "fault", open+" (fail_nth: 2)")
	race := writeFile(t, "race",
		open+"\nioctl$PLANTED_FLUSH(r0, AUTO) (async, rerun: 32)\nioctl$PLANTED_RESIZE(r0, AUTO, 8) (rerun: 32)")
	longtail(t, "run", "--kernel", testenv.Kernel(t, true).Image, "--repeat", "100", fault, race).exits(1,
		"KASAN: slab-use-after-free Write in planted_resize", "KASAN: slab-use-after-free Read in planted_flush")
}
