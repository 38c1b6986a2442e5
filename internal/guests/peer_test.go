package guests

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"longtail/internal/calls"
	"longtail/internal/exec"
	"longtail/internal/exec/flatrpc"
	"longtail/internal/prog"
	"longtail/internal/testenv"
	"longtail/internal/vm/qemu"
)

// peerTest is one of syzkaller's own test programs. A comment after a call names its errno.
type peerTest struct {
	name string
	prog *prog.Prog
	want []string
}

var (
	otherSetUp = regexp.MustCompile(
		`(?m)^#\s*requires:.*(manual|-sandbox=none|\ssandbox=[^n]|\ssandbox=namespace|\sarch=[^a]|\sarch=arm|-arch=amd64|-threaded|snapshot)`)
	errnoNote = regexp.MustCompile(`\)\s*#\s*(\w+)\s*$`)
)

func peerTests(t *testing.T) (tests []peerTest) {
	paths, _ := filepath.Glob(filepath.Join(testenv.SyzkallerDir(t), "sys/linux/test/*"))
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if otherSetUp.Match(text) {
			continue
		}
		p, err := testenv.SyzkallerTarget(t).Parse(string(text), prog.Lenient)
		if err != nil {
			t.Fatal(path, err)
		}
		test := peerTest{name: filepath.Base(path), prog: p}
		for line := range strings.Lines(string(text)) {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				test.want = append(test.want, append(errnoNote.FindStringSubmatch(line), "", "")[1])
			}
		}
		tests = append(tests, test)
	}
	return tests
}

// check returns the index and the answer of the first call that differs, or "".
func (test peerTest) check(result *exec.Result) string {
	for i, call := range result.Calls {
		got := "unfinished"
		if call.Finished {
			got = strings.Replace(unix.ErrnoName(unix.Errno(call.Errno)), "ENOTSUP", "EOPNOTSUPP", 1)
		}
		if want := strings.TrimPrefix(test.want[i], "blocked"); got != want && (want != "unexecuted" || call.Finished) {
			return fmt.Sprint(i, " ", got)
		}
	}
	return ""
}

// knownToDiffer gives, for the programs that pass the probes and yet go otherwise than their comments say,
// the first call that does, and its answer. Those that differ on only one executor name it first.
var knownToDiffer = map[string]string{
	// The default kernel has no CONFIG_ANDROID_BINDERFS, CPUSETS, FS_ENCRYPTION or F2FS_FS.
	"binder": "0 ENOENT", "cgroup": "7 ENOENT", "stock cgroup": "6 ENOENT",
	"fscrypt_ext4": "2 EOPNOTSUPP", "fscrypt_f2fs": "0 ENODEV",
	// Nor has it Yama, which alone keeps a process from tracing a parent with the same powers.
	"stock caps": "0 ",
	// Its deadline has a runtime of 0, and __sched_setscheduler checks that before the permission.
	"caps": "1 EINVAL",
	// It asks for flags that only a disk has, and the working directory is a tmpfs.
	"file_immutable": "1 EOPNOTSUPP",
	// No NVMe target listens, and the first network is down.
	"nvme": "0 ENETUNREACH", "nvme_h2c_pdu": "0 ENETUNREACH",
	// These cannot go as written: a signal among clone3's flags, null options, an empty frame, an execve that works.
	"syz_clone3": "0 EINVAL", "syz_mount_image": "0 EFAULT", "vnet_tun": "0 EINVAL", "execve_elf": "4 unfinished",
	// syz-executor registers interpreters with binfmt_misc and lowers the limits of System V IPC. Ours does neither.
	"native binfmt": "8 ENOEXEC", "native ipc": "0 ",
}

func TestSyzkallersOwnProgramsGiveTheirErrnos(t *testing.T) {
	target, tests := testenv.SyzkallerTarget(t), peerTests(t)
	checkout, err := flatrpc.OpenCheckout(testenv.SyzkallerDir(t), "", target)
	if err != nil {
		t.Fatal(err)
	}
	for name, stock := range map[string]*Stock{"native": nil, "stock": {Checkout: checkout}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := Config{
				Config: qemu.Config{Kernel: testenv.Kernel(t, false).Image, Accel: qemu.TCG, CPUs: 1, MemoryMiB: 2048},
				Procs:  1, Stock: stock,
			}
			guests, executor, err := Launch(t.Context(), cfg, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			runner := &Runner{guests: guests}
			runner.serve(t.Context(), executor)
			defer runner.Close()
			passed := 0
			for _, test := range supported(runner.guest, runner.queue, executor, target, tests) {
				var problem string
				crash, err := runner.Run(t.Context(), exec.Request{Prog: test.prog, Fresh: true},
					func(result *exec.Result) { problem = test.check(result) })
				switch {
				case err != nil || crash != nil:
					t.Errorf("%s: %v %+v", test.name, err, crash)
				case problem == "":
					passed++
				case problem != cmp.Or(knownToDiffer[name+" "+test.name], knownToDiffer[test.name]):
					t.Errorf("%s differs at call and answer %q", test.name, problem)
				}
			}
			t.Logf("%d programs give their errnos", passed)
			if passed < 5 {
				t.Error("too few")
			}
		})
	}
}

func supported(
	ctx context.Context, queue *exec.Queue, executor exec.Executor, target *prog.Target, tests []peerTest,
) []peerTest {
	var made []*prog.Syscall
	tests = slices.DeleteFunc(slices.Clone(tests), func(test peerTest) bool {
		return slices.ContainsFunc(test.prog.Calls, func(c *prog.Call) bool {
			return executor.Unsupported(c.Meta) != ""
		})
	})
	for _, test := range tests {
		for _, c := range test.prog.Calls {
			made = append(made, c.Meta)
		}
	}
	slices.SortFunc(made, func(a, b *prog.Syscall) int { return a.ID - b.ID })
	reasons, _ := calls.Probe(ctx, queue, target, slices.Compact(made))
	return slices.DeleteFunc(tests, func(test peerTest) bool {
		return slices.ContainsFunc(test.prog.Calls, func(c *prog.Call) bool { return reasons[c.Meta] != "" })
	})
}
